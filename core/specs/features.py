"""The feature extractors by name, and the one that `auto` stands for."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, Field

from core.errors import BadSpec
from core.specs.base import by_name, plugins
from core.specs.dataset import Schema
from core.wording import format_list

_NARROWEST_EMBEDDING = 128


@dataclass(frozen=True)
class Extractor:
    """Turns each image by itself into features. A package adds one under the entry points `fewlabel.extractors`."""

    name: str
    load: str
    """`module:function`, imported when needed. Given this record and a device, that gives the function from uint8
    tensors [N, H, W, C] on the device to features [N, ...]."""
    side: int | None = None
    """It takes colour squares of this size; by default images as they are, up to 64 x 64."""
    batch: int = 256
    version: int = 1
    """Raise it when the features change, so that cached ones are not used."""


@cache
def extractors() -> dict[str, Extractor]:
    own = [
        Extractor("pixels", "core.features.encoder:load_pixels"),
        Extractor("hog", "core.features.handcrafted:load_hog", batch=64),
        Extractor("handcrafted", "core.features.handcrafted:load_handcrafted"),
        # These batches are small enough for the activations to stay in a CPU's cache.
        Extractor("densenet121", "core.features.pretrained:DENSENET121.load", side=128, batch=16),
        Extractor("resnet18", "core.features.pretrained:RESNET18.load", side=224, batch=16),
        Extractor("dinov2", "core.features.pretrained:DINOV2.load", side=224, batch=8),
    ]
    return by_name([*own, *plugins("fewlabel.extractors")])


def feature_names() -> list[str]:
    return ["auto", "columns", *extractors()]


def versioned(features: str) -> str:
    """For the names of cached files that depend on these features."""
    return f"{features}.{extractors()[features].version}" if features in extractors() else features


def _known(name: str) -> str:
    if name not in feature_names():
        raise ValueError(f"Input should be one of {format_list(feature_names(), 50)}")
    return name


FeatureName = Annotated[
    str, AfterValidator(_known), Field(json_schema_extra=lambda schema: schema.update(enum=[*feature_names()]))
]


def is_embedding(layout: Schema) -> bool:
    """Whether a table is wide and holds only numbers, as the output of someone's own encoder does."""
    kinds = list((layout.columns or {}).values())
    return len(kinds) >= _NARROWEST_EMBEDDING and set(kinds) == {"number"}


def resolve_features(name: FeatureName, layout: Schema, field: str, *, neural: bool = False) -> FeatureName:
    offered = ["columns"] * (layout.columns is not None) + list(extractors() if layout.image else ())
    if name in offered:
        return name
    if name != "auto":
        needs = "a table, and this dataset holds images" if name == "columns" else "images, and this dataset is a table"
        raise BadSpec(field, f"'{name}' needs {needs}; use one of {format_list(['auto', *offered], 50)}")
    if not layout.image:
        return "columns"
    if layout.small_images and neural:
        return "pixels"
    return "hog" if layout.small_images and layout.image.channels == 1 else "dinov2"
