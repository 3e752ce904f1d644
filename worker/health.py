"""Whether a worker can take work, and if not, why."""

from collections.abc import Callable, Mapping

import structlog
from sqlalchemy import select

from core.data.folder import Folder
from core.errors import Unavailable
from store import files
from store.database import Database
from store.tables import OPEN, Task

_PROBE_BYTES = 2**22


class Health:
    """A worker with a fault pauses. Else a full disk would use up the attempts of every waiting run in seconds."""

    def __init__(self, worker: str, database: Database, storage: Folder) -> None:
        self._database, self._storage = database, storage
        self._log = structlog.get_logger().bind(worker=worker)
        self.fault: str | None = None
        """Why it takes no runs."""
        self.stores = False
        """Whether storage takes a small file. Imports, selections and predictions need no more."""
        self._in_doubt = True
        self._room: dict[str, int] = {}

    def doubt(self, room: Mapping[str, int]) -> None:
        """After a loss. `room` has the bytes that tasks lacked in storage."""
        self._in_doubt = True
        # A task that is refused again needed more than we thought.
        self._room |= {task: max(size, 2 * self._room.get(task, 0)) for task, size in room.items()}

    def check(self, start_trainer: Callable[[], object]) -> None:
        """From the start, and after every loss, until all is well."""
        if self._in_doubt:
            try:
                self._check_storage()
                start_trainer()
            except Unavailable as fault:
                self.report(str(fault))
            else:
                self.report(None)

    def report(self, fault: str | None) -> None:
        if bool(fault) != bool(self.fault):
            self._log.warning("paused" if fault else "resumed", cause=fault)
        self._in_doubt, self.fault = bool(fault), fault

    def _check_storage(self) -> None:
        self.stores = False
        with self._database.read() as session:
            marker = files.marker(session)
            wanting = select(Task.id).where(Task.id.in_(self._room), Task.kind == "run", Task.state.in_(OPEN))
            self._room = {task: self._room[task] for task in session.scalars(wanting)}
        refused = "no files"
        try:
            if not self._storage.path(marker).exists():
                raise Unavailable(
                    "The worker's storage is not the API's. Give every process the same FEWLABEL_STORAGE_URL."
                )
            files.probe(self._storage, _PROBE_BYTES)
            self.stores = True
            if self._room:
                room = max(self._room.values()) + _PROBE_BYTES
                refused = f"no files of {room / 1e6:,.0f} MB, as a run needs"
                files.probe(self._storage, room)
        except OSError as error:
            cause = f"Storage takes {refused} ({error.strerror or error}); work goes on when it does."
            raise Unavailable(f"{cause} If its disk is full, deleting a job or a dataset frees space.") from error
