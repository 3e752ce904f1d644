from dataclasses import replace

from core.selection.select import Beliefs, select
from core.specs.selection import SelectionSpec
from store.selections import Selected
from worker.handlers.desk import Desk
from worker.messages import Done


def select_items(desk: Desk) -> Done:
    spec = SelectionSpec.model_validate(desk.order.spec)
    context = replace(desk.context, seed=spec.seed)
    beliefs = None
    if spec.run:
        beliefs = Beliefs(desk.model.classes, desk.model.predict(desk.source, context), desk.model.exact)
    selection = select(desk.dataset, desk.source, spec, context, beliefs)
    items = zip(selection.rows.tolist(), desk.dataset.ids.texts(selection.rows), selection.audit.tolist(), strict=True)
    return Done(selected=[Selected(row=row, id=id, audit=audit) for row, id, audit in items])
