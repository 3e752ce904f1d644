"""Running a training step on several CPU threads, where that gives the very numbers that one thread gives.

A kernel may share out the terms of a sum among its threads, and so round it differently. Whether it does depends on
the shapes, the processor and the library, so it has to be tried.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_TRIALS = 4
_VALUES = 65_521  # prime, so that no two rows of a tensor that repeats them are the same


@contextmanager
def threaded(step: Callable[..., None], most: int) -> Iterator[Callable[..., None]]:
    """`step` on as many threads, up to `most`, as change no kernel's result. Its first call shows the kernels.

    Every call must run the same kernels on the same shapes.
    """
    before, undecided = torch.get_num_threads(), most > 1

    def run(*inputs: Tensor) -> None:
        nonlocal undecided
        if undecided:
            with _Recording() as recording:
                step(*inputs)
            torch.set_num_threads(_harmless_threads(recording.calls, most))
            undecided = False
        else:
            step(*inputs)

    torch.set_num_threads(1)
    try:
        yield run
    finally:
        torch.set_num_threads(before)


def _harmless_threads(calls: "list[_Call]", most: int) -> int:
    threads = most
    while threads > 1 and not all(call.agrees(threads, trial) for trial in range(_TRIALS) for call in calls):
        # The next lower power of two: those tend to cut tensors where vector instructions do.
        threads = 2 ** ((threads - 1).bit_length() - 1)
    return threads


@dataclass(frozen=True)
class _Call:
    kernel: Callable[..., Any]
    arguments: Any
    """Positional and named."""

    def agrees(self, threads: int, trial: int) -> bool:
        return all(map(torch.equal, self._results(1, trial), self._results(threads, trial)))

    def _results(self, threads: int, trial: int) -> list[Tensor]:
        generator = torch.Generator().manual_seed(trial)
        args, kwargs = tree_map_only(Tensor, lambda tensor: _stand_in(tensor, generator), self.arguments)
        torch.set_num_threads(threads)
        result = self.kernel(*args, **kwargs)
        # A kernel that returns nothing works in place.
        return [each.nan_to_num() for each in tree_leaves(args if result is None else result) if torch.is_tensor(each)]


class _Recording(TorchDispatchMode):
    """Keeps the calls of kernels that compute with floating-point numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    def __torch_dispatch__(self, kernel: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = (args, kwargs or {})
        if not kernel.is_view and "empty" not in kernel.name() and any(map(_is_real, tree_leaves(arguments))):
            self.calls.append(_Call(kernel, arguments))
        return kernel(*args, **(kwargs or {}))


def _is_real(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and value.ndim > 0


def _stand_in(tensor: Tensor, generator: torch.Generator) -> Tensor:
    """A new tensor of the same layout. Indices, masks and scalars keep their values."""
    if not _is_real(tensor):
        return tensor.detach().clone()
    extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    start = int(torch.randint(_VALUES, (), generator=generator))
    values = _telling_values(tensor.dtype).roll(start)[:extent].repeat(ceil(extent / _VALUES))
    return values.as_strided(tensor.shape, tensor.stride())


@cache
def _telling_values(dtype: torch.dtype) -> Tensor:
    """Numbers whose sums show the order in which they were added."""
    values = torch.randn(_VALUES, generator=torch.Generator().manual_seed(0))
    if dtype == torch.bfloat16:
        # Its sums are taken in float32 and rounded, which hides their last bits unless the large terms cancel.
        values = torch.where(values.abs() > 1.8, values.sign(), values * 2**-20)
    return values.to(dtype)
