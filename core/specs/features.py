"""The feature extractors by name, and the one that `auto` stands for."""

from typing import Literal, get_args

from core.errors import BadSpec
from core.specs.dataset import Layout

FeatureName = Literal["auto", "columns", "pixels", "hog", "handcrafted", "densenet121", "resnet18", "dinov2"]

_NARROWEST_EMBEDDING = 128


def is_embedding(layout: Layout) -> bool:
    """Whether a table is wide and holds only numbers, as the output of someone's own encoder does."""
    kinds = list((layout.columns or {}).values())
    return len(kinds) >= _NARROWEST_EMBEDDING and set(kinds) == {"number"}


def resolve_features(name: FeatureName, layout: Layout, field: str, *, neural: bool = False) -> FeatureName:
    if layout.image is None:
        if name not in ("auto", "columns"):
            raise BadSpec(field, f"'{name}' needs images, and this dataset is a table; use 'auto' or 'columns'")
        return "columns"
    if name == "columns":
        allowed = ", ".join(f"'{other}'" for other in get_args(FeatureName) if other != "columns")
        raise BadSpec(field, f"'columns' needs a table, and this dataset holds images; use one of {allowed}")
    if name != "auto":
        return name
    if layout.small_images and neural:
        return "pixels"
    return "hog" if layout.small_images and layout.image.channels == 1 else "dinov2"
