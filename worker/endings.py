"""What an exception in the trainer means for its task."""

import traceback

from core.environment import machine_fault
from core.errors import Failure
from core.monitor import Stopped
from worker.messages import Dropped, Ending, Failed, Lost


def ending_for(error: Exception) -> Ending:
    if isinstance(error, Stopped):
        return Dropped()
    message, trace = _storable(str(error)[:4000]), _storable("".join(traceback.format_exception(error))[-30_000:])
    if isinstance(error, Failure):
        return Failed(code=error.code, message=message, traceback=trace)
    what = f"{type(error).__name__}: {message}"
    if machine_fault(error):
        return Lost(cause=f"the trainer met {what}", traceback=trace)
    message = f"A fault in fewlabel ({what}). The worker's log has the traceback, as has GET /v1/runs/{{id}}/traceback."
    return Failed(code="internal_error", message=message, traceback=trace)


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
