"""A worker's trainer processes."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from core.errors import Unavailable
from core.machine import library_settings
from store.settings import Settings
from worker.messages import Event, Failed, Lost, Ready, parse_event

# glibc would give every large tensor back to the system, and fault its pages in again at the next step.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}

# -P: the working directory may have a `core` or `worker` folder of its own.
CHILD_COMMAND = (sys.executable, "-P", "-m", "worker.child")
"""The device's name follows."""


class Trainer:
    """Started once and kept warm, since importing torch takes longer than many runs."""

    def __init__(self, settings: Settings, command: Sequence[str]) -> None:
        variables = _MALLOC | os.environ | library_settings()
        # In a process group of its own, so that Ctrl-C reaches only the worker.
        self._process = subprocess.Popen(
            command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(settings)
        match self.next_event(timeout=max(settings.stall_seconds, 120)):
            case Ready(capacity=capacity):
                self.capacity = capacity
            case event:
                self.kill()
                cause = event.cause if isinstance(event, Lost) else "the trainer did not answer"
                raise Unavailable(event.message if isinstance(event, Failed) else f"While starting, {cause}.")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: BaseModel) -> None:
        """A dead trainer cannot listen; `next_event` reports its death."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(message.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()

    def next_event(self, timeout: float) -> Event | None:
        try:
            return self._events.get(timeout=max(timeout, 0))
        except queue.Empty:
            return None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        # A trainer that is killed in mid-sentence leaves half a line.
        with self._process.stdout as lines, contextlib.suppress(ValidationError):
            for line in lines:
                self._events.put(parse_event(line))
        self._process.kill()
        status = self._process.wait()
        killed = status == -signal.SIGKILL
        how = "was killed, as happens when memory runs out" if killed else f"exited with status {status}"
        self._events.put(Lost(cause=f"the trainer {how}"))


class Trainers:
    """Those that are idle. A process serves one device, so that work on the CPU never touches a GPU."""

    def __init__(self, settings: Settings, command: Sequence[str]) -> None:
        self._settings, self._command = settings, command
        self._idle: list[Trainer] = []

    def warm(self, device: str) -> Trainer:
        """An idle trainer, started if need be. Raises Unavailable."""
        for dead in [each for each in self._idle if not each.alive]:
            self.take(dead).kill()
        if fitting := [each for each in self._idle if each.capacity.environment.device == device]:
            return fitting[-1]
        self._idle.append(trainer := Trainer(self._settings, [*self._command, device]))
        return trainer

    def take(self, trainer: Trainer) -> Trainer:
        self._idle.remove(trainer)
        return trainer

    def give_back(self, trainer: Trainer) -> None:
        self._idle.append(trainer)

    def keep(self, most: int) -> None:
        """End all but those that were used last."""
        while len(self._idle) > most:
            self._idle.pop(0).kill()
