"""Steps that repeat for as long as a process runs."""

import threading
from collections.abc import Callable

import structlog

from store.database import Unreachable

log = structlog.get_logger()


def every(seconds: float, step: Callable[[], object], stopping: threading.Event) -> None:
    """Run `step` now and then every `seconds`, on a thread that no error ends, until `stopping` is set."""

    def loop() -> None:
        while not stopping.is_set():
            try:
                step()
            except (*Unreachable, OSError) as error:
                log.warning("background step put off", error=str(error).partition("\n")[0])
            except Exception:
                log.exception("background step failed")
            stopping.wait(seconds)

    threading.Thread(target=loop, daemon=True).start()
