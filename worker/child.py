"""The trainer process: it takes orders on stdin, emits events on stdout, and never touches the database.

It is a process of its own because CUDA does not survive a fork, and a held GIL would starve the lease.
"""

import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from core.errors import Failure
from core.specs.base import Record
from store.settings import Settings
from worker.messages import Assignment, Capacity, Done, Failed, Ready, parse_command
from worker.reporter import Reporter

if TYPE_CHECKING:
    import torch

_Stops = dict[str, threading.Event]
_BYTES_PER_LANE = 2**31


def _listen(assignments: queue.SimpleQueue[tuple[Assignment, _Stops]]) -> None:
    stops: _Stops = {}
    try:
        for line in sys.stdin.buffer:
            if isinstance(command := parse_command(line), Assignment):
                stops = {order.task: threading.Event() for order in command.orders}
                assignments.put((command, stops))
            else:
                stops[command.task].set()
    finally:
        # The worker is gone, so nobody would hear of a result.
        os._exit(0)


def main(device_name: str) -> None:
    # Ctrl-C and service managers signal the whole process group; the worker decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # The API, the database and the leases come first on a shared machine.
    os.nice(10)
    # Keep the pipe for events, and send whatever a library prints to stderr.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def emit(event: Record) -> None:
        pipe.write(event.model_dump_json().encode() + b"\n")
        pipe.flush()

    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    assignments: queue.SimpleQueue[tuple[Assignment, _Stops]] = queue.SimpleQueue()
    # Before the slow imports, so that this process never outlives its worker.
    threading.Thread(target=_listen, args=(assignments,), daemon=True).start()

    import worker.handlers  # noqa: F401
    from core.environment import pick_device

    try:
        device = pick_device(device_name)
    except Failure as failure:
        emit(Failed(code=failure.code, message=str(failure)))
        return
    emit(Ready(capacity=_capacity(device)))
    while True:
        _work(*assignments.get(), settings, device, emit)


def _capacity(device: "torch.device") -> Capacity:
    import torch

    from core.environment import describe
    from core.packing import pack_size

    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    lanes = max(1, min(torch.get_num_threads(), memory // _BYTES_PER_LANE)) if device.type == "cpu" else 1
    return Capacity(environment=describe(device), pack_size=pack_size(device), lanes=lanes)


def _work(
    assignment: Assignment, stops: _Stops, settings: Settings, device: "torch.device", emit: Callable[[Record], None]
) -> None:
    import torch

    from core.context import Context
    from core.precision import one_thread
    from worker.endings import ending_for
    from worker.handlers import handle
    from worker.handlers.desk import Desk

    device = torch.device("cpu") if assignment.on_cpu else device
    desks = [
        Desk(order, settings, Context(order.slot.seed, device, Reporter(order, settings, emit, stops[order.task])))
        for order in assignment.orders
    ]
    left = dict(enumerate(desks))

    def end(index: int, result: Done | Exception) -> None:
        desk = left.pop(index)
        if isinstance(result, Done):
            emit(result.model_copy(update={"task": desk.order.task, "notes": desk.context.monitor.notes}))
        else:
            emit(ending_for(result).model_copy(update={"task": desk.order.task}))

    try:
        with one_thread() if assignment.one_core else nullcontext():
            for index, result in handle(desks):
                end(index, result)
    except Exception as error:
        for index in list(left):
            end(index, error)


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(1)  # The listener holds stdin's lock, which a normal exit would wait for.
