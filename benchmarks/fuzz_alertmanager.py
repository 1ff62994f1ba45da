"""Feed damaged webhook bodies to `flatten`: python -m benchmarks.fuzz_alertmanager [SECONDS]"""

import json
import random
import sys
import time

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
SEEDS = [
    json.dumps({"version": "4", "groupKey": "{}:{}", "truncatedAlerts": 2, "alerts": alerts}).encode()
    for alerts in ([_FIRING], [_RESOLVED], [_OWN, _RESOLVED, _FIRING], [])
]
_SPLINTERS = [b"", b"null", b"[" * 5000, b"\\ud800", b"\xff", b'"', b"9999", b"0001", b"0", b"9", b"-", b"{}", b"1e999"]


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


def main(seconds: float) -> None:
    chance, deadline, count = random.Random(0), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        data = bytearray(chance.choice(SEEDS))
        for _ in range(chance.randint(1, 3)):
            at, splinter = chance.randrange(len(data) + 1), chance.choice([*_SPLINTERS, chance.randbytes(1)])
            data[at : at + chance.choice([0, 1, len(splinter), 20])] = splinter
        fuzz_alertmanager(bytes(data))
        count += 1
    print(f"{count:,} bodies, no crash")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)
