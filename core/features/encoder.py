"""From a dataset's rows to the array that a learner sees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from core.arrays import Array, Ints
from core.blas import one_blas_thread
from core.context import Context
from core.data.folder import Folder, take
from core.data.inputs import Canvas, Inputs, Table
from core.errors import BadData
from core.features.columns import ColumnCoding, encode_columns, fit_columns
from core.features.extractors import EXTRACTORS, extract
from core.specs.base import Record
from core.specs.dataset import Layout
from core.specs.features import FeatureName


@dataclass(frozen=True)
class Source:
    """A dataset's inputs, with the place where what is computed from them is kept."""

    inputs: Inputs
    cache: Folder | None = None
    _memory: dict[str, Array] = field(default_factory=dict)

    def cached(self, name: str, compute: Callable[[], Array]) -> Array:
        """Runs with different numbers of cores share the result, so it must not show which of them came first."""

        def on_one_thread() -> Array:
            with one_blas_thread():
                return compute()

        if name not in self._memory:
            self._memory[name] = self.cache.cached(name, on_one_thread) if self.cache else on_one_thread()
        return self._memory[name]


class Encoder(Record):
    """Preprocessing, fitted on given rows. A model carries its own."""

    features: FeatureName
    canvas: Canvas | None = None
    columns: list[ColumnCoding] = []

    @classmethod
    def fit(cls, features: FeatureName, source: Source, rows: Ints, beside: Layout | None = None) -> Self:
        """`beside` describes another dataset, whose images the canvas has to suit too."""
        if isinstance(source.inputs, Table):
            return cls(features=features, columns=fit_columns(source.inputs, rows))
        shape = source.inputs.layout.joined(beside or source.inputs.layout).image
        assert shape
        return cls(features=features, canvas=EXTRACTORS[features].canvas(shape))

    def encode(self, source: Source, rows: Ints, context: Context) -> Array:
        """uint8 [rows, H, W, C] for `pixels`, else float32 [rows, D]."""
        inputs, canvas = source.inputs, self.canvas
        if isinstance(inputs, Table):
            if canvas:
                raise BadData("The model was trained on images, and this data is a table.")
            return encode_columns(self.columns, inputs, rows)
        if not canvas:
            raise BadData("The model was trained on a table, and this data holds images.")
        name = f"{self.features}-{canvas.height}x{canvas.width}x{canvas.channels}"
        return take(source.cached(name, lambda: extract(self.features, inputs, canvas, context)), rows)


def features_of(features: FeatureName, source: Source, rows: Ints, context: Context) -> Array:
    """Encode `rows` with preprocessing fitted on those rows alone."""
    return Encoder.fit(features, source, rows).encode(source, rows, context)
