from core.data.folder import scratch_name
from core.data.readers import read_upload
from store import files
from store.datasets import Upload
from worker.handlers.context import TaskContext
from worker.messages import Done


def import_dataset(task: TaskContext) -> Done:
    if task.request.dataset:
        # A built-in one, which the API wants to show: opening it stores it.
        _ = task.dataset
        return Done()
    upload = Upload.model_validate(task.request.spec)
    path = (task.storage / task.request.task_folder).path(files.UPLOAD)
    scratch = task.output / scratch_name("import")
    scratch.root.mkdir(parents=True)
    try:
        dataset = read_upload(path, upload.filename, upload.options, scratch.root, task.context.monitor)
        dataset.save(task.output)
        return Done(imported=dataset.summary())
    finally:
        scratch.delete()
