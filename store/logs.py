"""One structured log on stderr, for our own lines and those of Celery and uvicorn."""

import logging

import structlog
from structlog import processors
from structlog.stdlib import ProcessorFormatter


def configure() -> None:
    """It goes through `logging`, which survives a log that cannot be written, as on a full disk."""
    rendering: list[structlog.typing.Processor] = [
        ProcessorFormatter.remove_processors_meta,
        processors.add_log_level,
        processors.TimeStamper(fmt="iso"),
        processors.format_exc_info,
        processors.LogfmtRenderer(key_order=["timestamp", "level", "event"], bool_as_flag=False),
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(ProcessorFormatter(processors=rendering))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    own = logging.getLogger("fewlabel")
    own.setLevel(logging.INFO)
    structlog.configure(processors=[ProcessorFormatter.wrap_for_formatter], logger_factory=lambda *_: own)
