"""What a run keeps for its report to draw. Every part is optional, and none takes part in any figure."""

from core.specs.base import Record

Point = tuple[float, float]


class Elbow(Record):
    """A falling curve, and the place on it that the clusters use."""

    values: list[float]
    """At 1, 2, 3 and so on."""
    chosen: int
    """The number in use, whether the spec gave it or asked for the elbow. It is at most `len(values)`."""
    elbow: int
    """The number that `auto` takes."""


class ColumnContrast(Record):
    """A column in which a cluster differs from the rest of its class. All three are text, ready to show."""

    column: str
    cluster: str
    """The median in the user's units, such as `5.1` or `2024-01-31`; or a share, such as `80% red`."""
    others: str
    """The same for the other rows of its class."""


class Samples(Record):
    """Images that a generative model draws for one class."""

    label: str
    png: str
    """Base64 of a PNG file: the images side by side, at their own size. A column has one style in all classes."""


class Scatter(Record):
    """Rows of both domains on the first two principal axes of one network's features. Coordinates are in [-1, 1]."""

    source: list[Point]
    target: list[Point]


class Domains(Record):
    before: Scatter
    """As the source-only network sees them."""
    after: Scatter
    """The same rows, as the adapted network sees them."""


class Diagnostics(Record):
    pca: Elbow | None = None
    """The share of the variance that each principal component explains."""
    kmeans: Elbow | None = None
    """By clusters per class: the squared distances to the centres, as a share of those with one cluster."""
    contrasts: dict[int, list[ColumnContrast]] = {}
    """For tables, by cluster id: up to three columns, the most telling first. A class's only cluster has none."""
    samples: list[Samples] = []
    """For M2 on pixels."""
    domains: Domains | None = None
    """For DANN."""
