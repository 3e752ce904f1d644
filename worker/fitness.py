"""Whether a worker is fit to take work, and if not, why."""

import structlog

from core.data.folder import Folder
from store import files
from store.database import Database

_PROBE_BYTES = 2**22


class Fitness:
    """An unfit worker pauses. Else a full disk would use up the attempts of every waiting run in seconds."""

    def __init__(self, worker: str, database: Database, storage: Folder) -> None:
        self._database, self._storage = database, storage
        self._log = structlog.get_logger().bind(worker=worker)
        self.fault: str | None = None
        self.in_doubt = True
        """From the start, and after every loss, until a check has passed."""

    def storage_fault(self) -> str | None:
        with self._database.read() as session:
            marker = files.marker(session)
        try:
            if not self._storage.path(marker).exists():
                return "The worker's storage is not the API's. Give every process the same FEWLABEL_STORAGE_URL."
            files.probe(self._storage, _PROBE_BYTES)
        except OSError as error:
            return f"Storage takes no files ({error.strerror or error}); work goes on when it does."
        return None

    def report(self, fault: str | None) -> None:
        if bool(fault) != bool(self.fault):
            self._log.warning("paused" if fault else "resumed", cause=fault)
        self.in_doubt, self.fault = bool(fault), fault
