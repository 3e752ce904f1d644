"""The trainer process: it takes orders on stdin, emits events on stdout, and never touches the database.

It is a process of its own because CUDA does not survive a fork, and a held GIL would starve the lease.
"""

import os
import queue
import signal
import sys
import threading
import traceback

from core.errors import Failure
from core.monitor import Stopped
from core.specs.base import Record
from store.settings import Settings
from worker.messages import Dropped, Ending, Failed, Lost, Order, Ready, parse_command
from worker.reporter import Reporter


def _listen(orders: queue.SimpleQueue[tuple[Order, threading.Event]]) -> None:
    stop = threading.Event()
    for line in sys.stdin.buffer:
        if isinstance(command := parse_command(line), Order):
            stop = threading.Event()
            orders.put((command, stop))
        else:
            stop.set()
    # The worker is gone, so nobody would hear of a result.
    os._exit(0)


def main(device_name: str) -> None:
    # Ctrl-C and service managers signal the whole process group; the worker decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Keep the pipe for events, and send whatever a library prints to stderr.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def emit(event: Record) -> None:
        pipe.write(event.model_dump_json().encode() + b"\n")
        pipe.flush()

    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    orders: queue.SimpleQueue[tuple[Order, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()

    import torch

    from core.context import Context
    from core.environment import describe, pick_device
    from worker.handlers import HANDLERS
    from worker.handlers.desk import Desk

    try:
        device = pick_device(device_name)
    except Failure as failure:
        emit(Failed(code=failure.code, message=str(failure)))
        return
    emit(Ready(environment=describe(device)))

    while True:
        order, stop = orders.get()
        reporter = Reporter(order, settings, emit, stop)
        ending: Ending
        try:
            done = HANDLERS[order.kind](Desk(order, settings, Context(order.slot.seed, device, reporter)))
            ending = done.model_copy(update={"notes": reporter.notes})
        except Stopped:
            ending = Dropped()
        except Failure as failure:
            ending = Failed(code=failure.code, message=_storable(failure))
        except (OSError, MemoryError, torch.OutOfMemoryError) as error:
            traceback.print_exc()
            ending = Lost(cause=f"the trainer met {type(error).__name__}: {_storable(error)}")
        except Exception as error:
            traceback.print_exc()
            message = f"A fault in fewlabel ({type(error).__name__}: {_storable(error)}). The worker's log has more."
            ending = Failed(code="internal_error", message=message)
        emit(ending)


def _storable(error: BaseException) -> str:
    return str(error)[:4000].replace("\0", "").encode(errors="replace").decode()


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(1)  # The listener holds stdin's lock, which a normal exit would wait for.
