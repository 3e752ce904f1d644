"""All the diagnostics of one run."""

import logging
from collections.abc import Callable

import numpy as np

from core.arrays import Bytes
from core.data.inputs import Table
from core.diagnostics.contrasts import contrasts
from core.monitor import Stopped
from core.specs.diagnostics import Diagnostics
from core.validation.clusters import ClusterSearch


def gather(search: ClusterSearch, of_method: Callable[[], Diagnostics]) -> Diagnostics:
    """A part that cannot be made is left out, with a note: a picture is not worth a finished run."""
    diagnostics = Diagnostics()
    for subject, make in ("clusters", lambda: _of_clusters(search)), ("model", of_method):
        try:
            part = make()
        except Stopped:
            raise
        except Exception:
            logging.getLogger(__name__).exception("The diagnostics of the %s failed", subject)
            search.context.monitor.note(f"The report lacks its pictures of the {subject}. No figure is affected.")
        else:
            diagnostics = diagnostics.model_copy(update={name: getattr(part, name) for name in part.model_fields_set})
    return diagnostics


def _of_clusters(search: ClusterSearch) -> Diagnostics:
    """Cached, since all the runs of a job mostly share their clusters."""
    if not search.data.labels.labelled.any():
        return Diagnostics()

    def as_json() -> Bytes:
        inputs = search.data.inputs
        columns = contrasts(inputs, search.clusters) if isinstance(inputs, Table) else {}
        diagnostics = Diagnostics(pca=search.pca, kmeans=search.kmeans, contrasts=columns)
        return np.frombuffer(diagnostics.model_dump_json(exclude_unset=True).encode(), np.uint8)

    return Diagnostics.model_validate_json(search.data.cached(f"diagnostics-{search.name}", as_json).tobytes())
