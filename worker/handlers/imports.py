from core.data.folder import scratch_name
from core.data.readers import read_upload
from store import files
from store.datasets import Upload
from worker.handlers.desk import Desk
from worker.messages import Done


def import_dataset(desk: Desk) -> Done:
    if desk.order.dataset:
        # A built-in one, which the API wants to show: opening it stores it.
        _ = desk.dataset
        return Done()
    upload = Upload.model_validate(desk.order.spec)
    path = (desk.storage / desk.order.task_folder).path(files.UPLOAD)
    scratch = desk.output / scratch_name("import")
    scratch.root.mkdir(parents=True)
    try:
        dataset = read_upload(path, upload.filename, upload.options, scratch.root, desk.context.monitor)
        dataset.save(desk.output)
        return Done(imported=dataset.summary())
    finally:
        scratch.delete()
