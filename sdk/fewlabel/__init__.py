"""The Python client of a fewlabel server. Its libraries are imported where they are used, so this import is quick."""

from fewlabel.client import Client
from fewlabel.errors import Conflict, Denied, FewlabelError, Invalid, NotFound, Unreachable, WorkFailed
from fewlabel.resources import Dataset, Job, Model, Prediction, Results, Selection

__version__ = "0.2.0"
__all__ = [
    "Client",
    "Conflict",
    "Dataset",
    "Denied",
    "FewlabelError",
    "Invalid",
    "Job",
    "Model",
    "NotFound",
    "Prediction",
    "Results",
    "Selection",
    "Unreachable",
    "WorkFailed",
]
