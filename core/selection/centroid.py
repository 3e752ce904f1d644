"""The plain centroid neural network: a new centre starts a tiny random step from the one it splits."""

from core.arrays import Floats
from core.context import Context
from core.selection.network import Network, grow


def network(points: Floats, count: int, context: Context) -> Network:
    return grow(points, count, lambda moved, epsilon: epsilon, context)


def centres(points: Floats, count: int, context: Context) -> Floats:
    return network(points, count, context).centres
