"""What is known of a dataset without opening it: enough to check a spec and resolve its defaults."""

import csv
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator

from core.specs.base import Record, Spec, Text

DatasetKind = Literal["images", "table"]
ColumnKind = Literal["number", "category", "date"]

SMALL_IMAGE = 32


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise ValueError("is not an encoding; examples are utf-8, cp1252, cp1251, shift_jis and gbk") from None
    return name


Encoding = Annotated[Text, AfterValidator(_text_encoding)]


class ImportOptions(Spec):
    """How to read an uploaded file."""

    label_column: Text | None = None
    id_column: Text | None = None
    group_column: Text | None = None
    ignore_columns: list[Text] = []
    sheet: Text | None = None
    unlabelled: Text | None = None
    encoding: Encoding | None = None
    exact_labels: bool = False

    @classmethod
    def typed(cls, fields: Mapping[str, Any]) -> Self:
        """From a form or a command line, where a blank means the default and columns have commas between them."""
        lines = (line for value in fields.get("ignore_columns", ()) for line in value.splitlines())
        ignored = [name for row in csv.reader(lines, skipinitialspace=True) for name in row if name]
        given = {field: value for field, value in fields.items() if value and field in cls.model_fields}
        return cls.model_validate(given | {"ignore_columns": ignored})


class ImageShape(Record):
    height: int | None
    """Null, like `width`, for photos, which keep their own sizes."""
    width: int | None
    channels: int


class Schema(Record):
    """The form of the inputs. It never changes."""

    kind: DatasetKind
    rows: int
    columns: dict[str, ColumnKind] | None = None
    """A table's feature columns, in order."""
    image: ImageShape | None = None

    @property
    def small_images(self) -> bool:
        image = self.image
        return bool(image and image.height and image.width and max(image.height, image.width) <= SMALL_IMAGE)

    @property
    def colour(self) -> bool:
        return bool(self.image and self.image.channels > 1)

    def joined(self, other: "Schema") -> Self:
        """This layout, with images that are large and colourful enough to stand for those of `other` too."""
        if not (self.image and other.image):
            return self
        shape = {name: size and (its := getattr(other.image, name)) and max(size, its) for name, size in self.image}
        return self.model_copy(update={"image": ImageShape(**shape)})


class LabelCounts(Record):
    """Counts of one version of the labels."""

    classes: dict[str, int]
    test_rows: int = 0
    """Labelled rows in the dataset's own test part."""
    chosen: int = 0
    """Labelled rows that a selection policy chose. They never test."""
    groups: int | None = None
    """Groups that could be tested on, where rows are grouped."""
    exact: bool = False
    """Whether spellings such as AA and Aa are different classes."""

    @property
    def testable(self) -> int:
        return self.labelled - self.chosen

    @property
    def labelled(self) -> int:
        return sum(self.classes.values())


class Summary(Record):
    layout: Schema
    label_counts: LabelCounts
    label_version: int = 1
