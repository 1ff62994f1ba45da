"""The body of Alertmanager's webhook."""

import json

from forewarn.errors import InputError
from forewarn.observations.alertmanager import flatten

_FIRING = {
    "status": "firing",
    "labels": {"alertname": "DiskFull", "instance": "db-1:9100", "time": "é"},
    "annotations": {"summary": "9% left"},
    "startsAt": "2026-01-01T10:00:00.123456789+01:00",
    "endsAt": "0001-01-01T00:00:00Z",
    "fingerprint": "c4f1a5d2e0b39876",
}
_RESOLVED = _FIRING | {"status": "resolved", "endsAt": "2026-01-01T09:05:00Z"}
_OWN = _FIRING | {"annotations": {"generator": "forewarn"}}
_BODIES = [
    json.dumps({"version": "4", "groupKey": "{}:{}", "truncatedAlerts": 2, "alerts": alerts}).encode()
    for alerts in ([_FIRING], [_RESOLVED], [_OWN, _RESOLVED, _FIRING], [])
]
SEEDS = {"alertmanager": _BODIES}


def fuzz_alertmanager(data: bytes) -> None:
    """Any body is refused with an InputError, or gives records that are JSON on one line."""
    try:
        notices = flatten(data)
    except InputError:
        return
    for notice in notices:
        record = json.loads(notice.record)
        assert b"\n" not in notice.record
        assert record["event"].startswith(record["labels"]["alertname"])
        assert notice.key.endswith(record["status"])
