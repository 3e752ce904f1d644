from dataclasses import replace

from core.selection.select import Beliefs, select
from core.specs.selection import SelectionSpec
from store.selections import Selected
from worker.handlers.context import TaskContext
from worker.messages import Done


def select_items(task: TaskContext) -> Done:
    spec = SelectionSpec.model_validate(task.request.spec)
    context = replace(task.context, seed=spec.seed)
    beliefs = None
    if spec.run:
        beliefs = Beliefs(task.model.classes, task.model.predict(task.dataset, context), task.model.exact)
    selection = select(task.dataset, spec, context, beliefs)
    items = zip(selection.rows.tolist(), task.dataset.ids.texts(selection.rows), selection.audit.tolist(), strict=True)
    return Done(selected=[Selected(row=row, id=id, audit=audit) for row, id, audit in items])
