"""The form that an upload comes in."""

from fastapi import UploadFile
from pydantic import Field

from core.specs.base import Spec, Text
from core.specs.dataset import Encoding, ImportOptions


class UploadForm(Spec):
    file: UploadFile
    """A table (CSV, Excel, JSON Lines, Parquet or .npz), or a zip or tar archive of images."""
    name: Text = ""
    label_column: Text = ""
    """By default a column named label, class or target."""
    id_column: Text = ""
    group_column: Text = ""
    """Rows that share a value stay on one side of every split."""
    ignore_columns: list[Text] = []
    """Repeat the field, or separate the names with commas; put a name that holds one in double quotes."""
    sheet: Text = ""
    unlabelled: Text = ""
    """The marks in the label column that mean "no label", with commas between; `blank` for none but an empty cell."""
    encoding: Encoding = ""
    """Of a text file, or of the names in an archive. By default it is detected."""
    exact_labels: bool = Field(False, strict=False)
    """Keep spellings such as AA and Aa apart."""

    def options(self) -> ImportOptions:
        return ImportOptions.typed(dict(self))
