"""The line from work in progress to whoever started it."""

from typing import Literal

from core.specs.results import HistoryPoint

Stage = Literal["prepare", "train", "evaluate"]


class Stopped(Exception):
    """Raised by `Monitor.progress` when the work was cancelled or has to move to another worker."""


class Monitor:
    """Keeps notes and history in memory and ignores the rest. A worker passes a subclass."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.history: list[HistoryPoint] = []

    def enter(self, stage: Stage) -> None:
        """The pipeline has reached `stage`."""

    def progress(self, fraction: float) -> None:
        """Report the share of the current stage that is done. Cheap; long loops call it often."""

    def note(self, text: str) -> None:
        """Tell the user something about this result, once."""
        if text not in self.notes:
            self.notes.append(text)

    def record(self, point: HistoryPoint) -> None:
        """Add a point to the learning curve."""
        self.history.append(point)

    def checkpoint_due(self) -> bool:
        """Whether it is time for one. Training also saves one when `progress` stops it."""
        return False

    def save_checkpoint(self, state: bytes) -> None:
        """Keep `state` for a later attempt at the same run."""

    def load_checkpoint(self) -> bytes | None:
        """The last state that an earlier attempt saved. It may be truncated."""
        return None
