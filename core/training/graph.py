"""Running a training step as one CUDA graph: small networks otherwise spend their time launching kernels."""

import gc
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

_EAGER_STEPS = 3


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all trainings: cuBLAS keeps a workspace for every stream that it has seen, until the process ends."""
    return torch.cuda.Stream(device)


class Captured:
    """Calls `step` a few times, so that lazy state exists, then captures it and replays the capture.

    `step` takes tensors of fixed shapes, works by changing tensors in place, and never waits for the host.
    """

    def __init__(self, step: Callable[..., None], device: torch.device) -> None:
        self._step, self._device, self._calls = step, device, 0
        self._stream, self._graph = _side_stream(device), torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> None:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _EAGER_STEPS:
                self._warm_up(inputs)
                return
            if not self._inputs:
                gc.collect()  # An earlier run's graph, if it were collected during the capture, would break it.
                self._inputs = [tensor.clone() for tensor in inputs]
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._step(*self._inputs)
            for slot, tensor in zip(self._inputs, inputs, strict=True):
                slot.copy_(tensor)
            self._graph.replay()

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
