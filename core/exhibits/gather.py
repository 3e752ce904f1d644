"""All the exhibits of one run."""

import logging
from functools import partial

import numpy as np

from core.arrays import Bytes
from core.data.inputs import Table
from core.exhibits.contrasts import contrasts
from core.exhibits.methods import Fitted, of_method
from core.monitor import Stopped
from core.specs.exhibits import Exhibits
from core.validation.clusters import ClusterSearch


def gather(search: ClusterSearch, fitted: Fitted) -> Exhibits:
    """A part that cannot be made is left out, with a note: a picture is not worth a finished run."""
    exhibits = Exhibits()
    for subject, make in {"clusters": partial(_of_clusters, search), "model": partial(of_method, fitted)}.items():
        try:
            part = make()
        except Stopped:
            raise
        except Exception:
            logging.getLogger(__name__).exception("The exhibits of the %s failed", subject)
            search.context.monitor.note(f"The report lacks its pictures of the {subject}. No figure is affected.")
        else:
            exhibits = exhibits.model_copy(update={name: getattr(part, name) for name in part.model_fields_set})
    return exhibits


def _of_clusters(search: ClusterSearch) -> Exhibits:
    """Cached, since all the runs of a job mostly share their clusters."""
    if not search.labels.labelled.any():
        return Exhibits()

    def as_json() -> Bytes:
        inputs = search.source.inputs
        columns = contrasts(inputs, search.clusters) if isinstance(inputs, Table) else {}
        exhibits = Exhibits(pca=search.pca, kmeans=search.kmeans, contrasts=columns)
        return np.frombuffer(exhibits.model_dump_json(exclude_unset=True).encode(), np.uint8)

    return Exhibits.model_validate_json(search.source.cached(f"exhibits-{search.name}", as_json).tobytes())
