import io
import zipfile

import pytest

from core.data.readers import read_upload
from core.data.readers.labels import read_label_file
from core.monitor import Monitor
from core.specs.dataset import ImportOptions, LabelCounts


@pytest.fixture(scope="session")
def upload(tmp_path_factory):
    """Read text, bytes or a dict of zip members. Gives the dataset, and its notes as one string."""

    def read(content, filename="upload", **options):
        if isinstance(content, dict):
            file = io.BytesIO()
            with zipfile.ZipFile(file, "w") as archive:
                for name, member in content.items():
                    archive.writestr(name, member)
            content = file.getvalue()
        path, monitor = tmp_path_factory.mktemp("upload") / "file", Monitor()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = read_upload(path, filename, ImportOptions(**options), tmp_path_factory.mktemp("scratch"), monitor)
        return dataset, "\n".join(monitor.notes)

    return read


@pytest.fixture(scope="session")
def posted():
    """The labels that a label file gives, by id."""
    return lambda data: read_label_file(data, ImportOptions(), LabelCounts(classes={}), Monitor()).labels
