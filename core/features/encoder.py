"""From a dataset's rows to the array that a learner sees: an encoder for each kind of input, side by side."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Literal, Self, get_args

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from core.arrays import Array, Ints
from core.context import Context
from core.data.folder import take
from core.data.inputs import Images, ImageSize, Table
from core.errors import BadData
from core.features.cache import CachedDataset
from core.features.columns import ColumnCoding, encode_columns, fit_columns
from core.features.scaling import flat
from core.specs.base import Record
from core.specs.dataset import Schema
from core.specs.features import Extractor, FeatureName, extractors, versioned

_LARGEST_SIDE = 64


class ColumnEncoder(Record):
    """For a table's numbers, categories and dates."""

    kind: Literal["columns"] = "columns"
    columns: list[ColumnCoding]

    @classmethod
    def fit(cls, features: FeatureName, data: CachedDataset, rows: Ints, layout: Schema) -> Self | None:
        return cls(columns=fit_columns(data.inputs, rows)) if isinstance(data.inputs, Table) else None

    def encode(self, data: CachedDataset, rows: Ints, context: Context) -> Array:
        if not isinstance(data.inputs, Table):
            raise BadData("The model was trained on a table, and this data has no columns.")
        return encode_columns(self.columns, data.inputs, rows)


class ImageEncoder(Record):
    kind: Literal["images"] = "images"
    extractor: FeatureName
    size: ImageSize

    @classmethod
    def fit(cls, features: FeatureName, data: CachedDataset, rows: Ints, layout: Schema) -> Self | None:
        if not (shape := layout.image):
            return None
        if side := extractors()[features].side:
            return cls(extractor=features, size=ImageSize(height=side, width=side, channels=3))
        height, width = (min(side or _LARGEST_SIDE, _LARGEST_SIDE) for side in (shape.height, shape.width))
        return cls(extractor=features, size=ImageSize(height=height, width=width, channels=shape.channels))

    def encode(self, data: CachedDataset, rows: Ints, context: Context) -> Array:
        if not isinstance(images := data.inputs, Images):
            raise BadData("The model was trained on images, and this data has none.")
        name = "x".join(str(length) for _, length in self.size)
        # By the extractor's version alone, as photos take too long to embed again after every upgrade.
        return take(data.cached(name, lambda: self._extract(images, context), versioned(self.extractor)), rows)

    @torch.inference_mode()
    def _extract(self, images: Images, context: Context) -> Array:
        extractor = extractors()[self.extractor]
        function = resolve_name(extractor.load)(extractor, context.device)
        features, done = np.empty(0), 0
        for batch in images.batches(self.size, extractor.batch):
            block = function(torch.from_numpy(batch).to(context.device)).cpu().numpy()
            if done == 0:
                features = np.empty((len(images), *block.shape[1:]), block.dtype)
            features[done : done + len(block)] = block
            done += len(block)
            context.monitor.progress(done / len(images))
        return features


def load_pixels(extractor: Extractor, device: torch.device) -> Callable[[Tensor], Tensor]:
    return lambda images: images


Part = ColumnEncoder | ImageEncoder
"""One for each kind of input. `fit` gives None for a dataset that lacks its kind."""


class Encoder(Record):
    """Preprocessing, fitted on given rows. A model carries its own."""

    parts: list[Annotated[Part, Field(discriminator="kind")]]

    @classmethod
    def fit(cls, features: FeatureName, data: CachedDataset, rows: Ints, beside: Schema | None = None) -> Self:
        """`beside` describes another dataset, which the encoder has to suit too."""
        layout = data.inputs.layout.joined(beside or data.inputs.layout)
        return cls(parts=[part for kind in get_args(Part) if (part := kind.fit(features, data, rows, layout))])

    @property
    def columns(self) -> list[ColumnCoding]:
        return [coding for part in self.parts if isinstance(part, ColumnEncoder) for coding in part.columns]

    def with_columns(self, columns: list[ColumnCoding]) -> "Encoder":
        parts = [ColumnEncoder(columns=columns) if isinstance(part, ColumnEncoder) else part for part in self.parts]
        return Encoder(parts=parts)

    def encode(self, data: CachedDataset, rows: Ints, context: Context) -> Array:
        """uint8 [rows, H, W, C] for `pixels` alone, else float32 [rows, D]."""
        first, *others = (part.encode(data, rows, context) for part in self.parts)
        return np.hstack([flat(each) for each in (first, *others)]) if others else first


def features_of(features: FeatureName, data: CachedDataset, rows: Ints, context: Context) -> Array:
    """Encode `rows` with preprocessing fitted on those rows alone."""
    return Encoder.fit(features, data, rows).encode(data, rows, context)
