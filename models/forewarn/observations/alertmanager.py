"""Prometheus's alerts as events: what they are called, which are our own, and Alertmanager's webhook as records."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Final, Literal, NamedTuple

import msgspec

from forewarn.errors import InputError
from forewarn.observations.fields import CLEARED, Fields
from forewarn.observations.layout import SOLE_ENTITY
from forewarn.observations.naming import Naming

# By this annotation, an alert that comes back through Alertmanager is known as one of ours.
GENERATOR: Final = "generator", "forewarn"

Status = Literal["firing", "resolved"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Notice(NamedTuple):
    """The start or the end of an alert. Whenever it is told again, it has the same `key`."""

    record: bytes
    key: str
    time: int


class Notices(list[Notice]):
    """In time order. `truncated` counts the alerts that Alertmanager left out, because of its `max_alerts`."""

    def __init__(self, notices: Iterable[Notice], truncated: int) -> None:
        super().__init__(sorted(notices, key=lambda notice: notice.time))
        self.truncated = truncated


class _Alert(msgspec.Struct, rename="camel"):
    status: Status
    labels: dict[str, str]
    starts_at: _Moment
    fingerprint: Annotated[str, msgspec.Meta(min_length=1)]
    annotations: dict[str, str] | None = None
    # While an alert fires this is the year 1, or empty.
    ends_at: str | None = None


class _Webhook(msgspec.Struct, rename="camel"):
    version: Literal["4"]
    alerts: list[_Alert]
    truncated_alerts: Annotated[int, msgspec.Meta(ge=0)] = 0


def event_name(alertname: str, status: Status) -> str:
    """
    >>> event_name("DiskFull", "firing"), event_name("DiskFull", "resolved")
    ('DiskFull', 'DiskFull.cleared')
    """
    return alertname if status == "firing" else alertname + CLEARED


def is_own(labels: Mapping[str, str], annotations: Mapping[str, str]) -> bool:
    """Whether forewarn sent it, or it is about forewarn. To learn from those would be to learn from an echo."""
    is_marked = GENERATOR in labels.items() or GENERATOR in annotations.items()
    return is_marked or labels.get("alertname", "").startswith("Forewarn")


def notification_fields(fields: Fields) -> Fields:
    """A notification has a time and an event of its own, whatever the other records look like."""
    own = Fields().model_copy(update={"entity": fields.entity or Naming(name=SOLE_ENTITY)})
    return own.changed(fields.exceptions.get("alertmanager", Fields()))


def flatten(body: bytes) -> Notices:
    """A flat JSON record for each start and end. An alert with no `alertname`, or one of our own, gives none."""
    try:
        webhook = msgspec.json.decode(body, type=_Webhook)
        return Notices((notice for alert in webhook.alerts for notice in _notices_of(alert)), webhook.truncated_alerts)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not the body of an Alertmanager webhook, version 4: {error!s:.200}.") from None


def _notices_of(alert: _Alert) -> Iterator[Notice]:
    if not alert.labels.get("alertname") or is_own(alert.labels, alert.annotations or {}):
        return
    # Even for one that has ended, since its start may never have been told.
    yield _notice(alert, "firing", alert.starts_at)
    if alert.status == "resolved":
        # An end before the start would leave the alert firing.
        yield _notice(alert, "resolved", max(alert.starts_at, msgspec.convert(alert.ends_at, _Moment)))


def _notice(alert: _Alert, status: Status, moment: datetime) -> Notice:
    own = {"time": moment, "event": event_name(alert.labels["alertname"], status), "status": status}
    record = alert.labels | own | {"labels": alert.labels, "annotations": alert.annotations or {}}
    key = f"{alert.fingerprint} {_microseconds(alert.starts_at)} {status}"
    return Notice(msgspec.json.encode(record), key, _microseconds(moment))


def _microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
