"""The form that an upload comes in."""

import csv

from fastapi import UploadFile

from core.specs.base import Spec, Text
from core.specs.dataset import ImportOptions


class UploadForm(Spec):
    file: UploadFile
    """CSV, TSV, xlsx, Parquet, .npz, or a zip of images."""
    name: Text = ""
    label_column: Text = ""
    """By default a column named label, class or target."""
    id_column: Text = ""
    group_column: Text = ""
    """Rows that share a value stay on one side of every split."""
    ignore_columns: list[Text] = []
    """Repeat the field, or separate the names with commas; put a name that holds one in double quotes."""
    sheet: Text = ""

    def options(self) -> ImportOptions:
        lines = (line for value in self.ignore_columns for line in value.splitlines())
        ignored = [name for row in csv.reader(lines, skipinitialspace=True) for name in row if name]
        named = self.model_dump(include=set(ImportOptions.model_fields))
        given = {field: value for field, value in named.items() if value}
        return ImportOptions.model_validate(given | {"ignore_columns": ignored})
