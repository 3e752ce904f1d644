"""VCNN (Han et al., 2013): a new centre starts ahead of the one it splits, on the line that one took."""

from core.arrays import Floats
from core.context import Context
from core.selection.network import Network, grow

# The share of the distance moved. The paper gives no value.
_AHEAD = 0.1


def network(points: Floats, count: int, context: Context) -> Network:
    return grow(points, count, lambda moved, epsilon: _AHEAD * moved, context)


def centres(points: Floats, count: int, context: Context) -> Floats:
    return network(points, count, context).centres
