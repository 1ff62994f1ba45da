"""Where alerts and refused records go."""

from functools import partial

from forewarnd.config import Config
from forewarnd.sinks.alert_file import AlertFile, Echo, EchoSink
from forewarnd.sinks.base import Sink
from forewarnd.sinks.kafka import KafkaSink, alert_message, dead_letter
from forewarnd.sinks.quarantine import Quarantine
from forewarnd.sinks.webhook import WebhookSink

__all__ = ["Echo", "sinks_of"]


def sinks_of(config: Config, file: AlertFile | None, echo: Echo) -> dict[str, dict[str, Sink]]:
    """By outbox and by name. A backlog belongs to the name, so it follows an address that is corrected."""
    lines: dict[str, Sink] = {"file": file} if file else {}
    refused: dict[str, Sink] = {"quarantine": Quarantine(config.state)}
    if not file and not config.alerts.are_named:
        lines["stdout"] = EchoSink(echo)
    if topic := config.alert_topic:
        lines["kafka"] = KafkaSink(topic, topic.topic, alert_message)
    for name, source in config.sources.items():
        if (own := source.kafka) and own.dead_letter:
            sink = "dead_letter" if own is config.first_kafka else f"dead_letter {name}"
            refused[sink] = KafkaSink(own, own.dead_letter, partial(dead_letter, source=name))
    pages: dict[str, Sink] = {"webhook": WebhookSink(config.alerts.webhook)} if config.alerts.webhook else {}
    return {"lines": lines, "pages": pages, "refused": refused}
