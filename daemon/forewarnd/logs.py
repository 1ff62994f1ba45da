"""Logs on standard error: JSON Lines from the daemon, plain sentences from the other commands."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

# Set in the tasks of a shard, where there are several.
shard = ContextVar[int | None]("shard", default=None)

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message"}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if shard.get() is not None:
            entry["shard"] = shard.get()
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def log_plainly() -> None:
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("forewarn").setLevel(logging.INFO)
    # It logs every failed attempt to connect. We report the failure once.
    logging.getLogger("aiokafka").propagate = False
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())


def log_as_json() -> None:
    logging.getLogger().handlers[0].setFormatter(_JsonFormatter())
    logging.getLogger("forewarnd").setLevel(logging.INFO)
