"""The trainer process: it takes requests on stdin, emits events on stdout, and never touches the database.

It is a process of its own because CUDA does not survive a fork, and a held GIL would starve the lease.
"""

import gc
import os
import queue
import signal
import sys
import threading

from core.errors import Failure
from core.monitor import Monitor
from core.specs.base import Record
from store.settings import Settings
from worker.messages import Batch, Failed, Ready, parse_command

_Stops = dict[str, threading.Event]


def _listen(batches: queue.SimpleQueue[tuple[Batch, _Stops]]) -> None:
    stops: _Stops = {}
    try:
        for line in sys.stdin.buffer:
            if isinstance(command := parse_command(line), Batch):
                stops = {request.task: threading.Event() for request in command.requests}
                batches.put((command, stops))
            else:
                stops[command.task].set()
    finally:
        # The worker is gone, so nobody would hear of a result.
        os._exit(0)


def main(device_name: str) -> None:
    # A service manager may signal every process of the service; the worker decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Keep the pipe for events, and send whatever a library prints to stderr.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def emit(event: Record) -> None:
        pipe.write(event.model_dump_json().encode() + b"\n")
        pipe.flush()

    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    batches: queue.SimpleQueue[tuple[Batch, _Stops]] = queue.SimpleQueue()
    # Before the slow imports, so that this process never outlives its worker.
    threading.Thread(target=_listen, args=(batches,), daemon=True).start()

    # What the imports make lives for ever, and collecting over it again and again takes a sixth of their time.
    gc.disable()
    from core.environment import pick_device

    try:
        device = pick_device(device_name, monitor := Monitor())
    except Failure as failure:
        emit(Failed(code=failure.code, message=str(failure)))
        return
    # Only now, since a library that looks for GPUs as it loads must not find those that `cpu` hides.
    from worker.execution import capacity_of, carry_out

    gc.freeze()
    gc.enable()
    emit(Ready(capacity=capacity_of(device, " ".join(monitor.notes) or None)))
    while True:
        carry_out(*batches.get(), settings, device, emit)


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(1)  # The listener holds stdin's lock, which a normal exit would wait for.
