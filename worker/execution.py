"""Carrying out an assignment, inside the trainer process."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext

import torch
from threadpoolctl import threadpool_limits

from core.context import Context
from core.environment import describe
from core.machine import memory_bytes
from core.packing import pack_size
from core.specs.base import Record
from store.settings import Settings
from worker.endings import ending_for
from worker.handlers import handle
from worker.handlers.desk import Desk
from worker.messages import Assignment, Capacity, Done
from worker.reporter import Reporter

_BYTES_PER_LANE = 2**31


def capacity_of(device: torch.device) -> Capacity:
    lanes = max(1, min(torch.get_num_threads(), memory_bytes() // _BYTES_PER_LANE)) if device.type == "cpu" else 1
    return Capacity(environment=describe(device), pack_size=pack_size(device), lanes=lanes)


def carry_out(
    assignment: Assignment,
    stops: Mapping[str, threading.Event],
    settings: Settings,
    device: torch.device,
    emit: Callable[[Record], None],
) -> None:
    device = torch.device("cpu") if assignment.on_cpu else device
    desks = [
        Desk(order, settings, Context(order.slot.seed, device, Reporter(order, settings, emit, stops[order.task])))
        for order in assignment.orders
    ]
    left = dict(enumerate(desks))

    def end(index: int, result: Done | Exception) -> None:
        desk = left[index]
        if isinstance(result, Done):
            emit(result.model_copy(update={"task": desk.order.task, "notes": desk.context.monitor.notes}))
        else:
            emit(ending_for(result).model_copy(update={"task": desk.order.task}))
        del left[index]

    try:
        with _one_core() if assignment.one_core else nullcontext():
            for index, result in handle(desks):
                end(index, result)
    except Exception as error:
        for index in list(left):
            end(index, error)


@contextmanager
def _one_core() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)
