"""One JSON object for each event, on stderr, with nothing in it that a user sent."""

import logging
import sys
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, WrappedLogger

FIELDS = ("method", "route", "status", "seconds")
# Other libraries quote their input in messages and warnings.
TRUSTED_LOGGERS = ("matclip", "uvicorn")


def configure_logs() -> None:
    on_terminal = sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.processors.TimeStamper("iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(FIELDS),
                _without_user_data,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.dev.ConsoleRenderer()
                if on_terminal
                else structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in TRUSTED_LOGGERS:
        logging.getLogger(name).setLevel(logging.INFO)


def _without_user_data(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """An exception leaves its type and its frames, but not its message."""
    record: logging.LogRecord = event["_record"]
    event.update(logger=record.name, pid=record.process)
    if record.name.partition(".")[0] not in TRUSTED_LOGGERS:
        event["event"] = f"message from {record.filename}:{record.lineno}"
    if failure := event.pop("exc_info", None):
        event["exception"] = failure[0].__name__
        event["frames"] = [
            f"{Path(frame.filename).name}:{frame.lineno} {frame.name}"
            for frame in traceback.extract_tb(failure[2])
        ]
    return event
