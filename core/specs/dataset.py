"""What is known of a dataset without opening it: enough to check a spec and resolve its defaults."""

from typing import Literal

from core.specs.base import Record, Spec, Text

DatasetKind = Literal["images", "table"]
ColumnKind = Literal["number", "category", "date"]

SMALL_IMAGE = 32


class ImportOptions(Spec):
    """How to read an uploaded file."""

    label_column: Text | None = None
    id_column: Text | None = None
    group_column: Text | None = None
    ignore_columns: list[Text] = []
    sheet: Text | None = None


class ImageShape(Record):
    height: int | None
    """Null, like `width`, for photos, which keep their own sizes."""
    width: int | None
    channels: int


class Layout(Record):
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


class Census(Record):
    """Counts of one version of the labels."""

    classes: dict[str, int]
    test_rows: int = 0
    """Labelled rows in the dataset's own test part."""
    chosen: int = 0
    """Labelled rows that a selection policy chose. They never test."""
    groups: int | None = None
    """Groups that could be tested on, where rows are grouped."""

    @property
    def testable(self) -> int:
        return self.labelled - self.chosen

    @property
    def labelled(self) -> int:
        return sum(self.classes.values())


class Summary(Record):
    layout: Layout
    census: Census
    label_version: int = 1
