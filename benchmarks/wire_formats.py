"""The CPU time of each stream format beside plain JSON with the same readings: python -m benchmarks.wire_formats."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import fastavro
import numpy as np

from benchmarks.sections import run_sections
from forewarn.observations.fields import Fields
from forewarn.observations.layout import Layout
from forewarn.observations.streams import decode_records
from forewarn.observations.times import format_time
from forewarn.observations.wire.avro_schemas import parse_schema

HOSTS, ROUNDS, REPEATS = 100, 10, 7
# Of each measurement: the tags of a host's series, the fractional fields, and the whole ones.
PLUGINS = {
    "cpu": (
        [{"cpu": cpu} for cpu in ("cpu0", "cpu1", "cpu2", "cpu3", "cpu-total")],
        "usage_guest usage_guest_nice usage_idle usage_iowait usage_irq usage_nice usage_softirq usage_steal "
        "usage_system usage_user",
        "",
    ),
    "mem": (
        [{}],
        "available_percent used_percent",
        "active available buffered cached commit_limit committed_as dirty free high_free high_total huge_page_size "
        "huge_pages_free huge_pages_total inactive low_free low_total mapped page_tables shared slab sreclaimable "
        "sunreclaim swap_cached swap_free swap_total total used vmalloc_chunk vmalloc_total vmalloc_used write_back "
        "write_back_tmp",
    ),
    "disk": (
        [{"device": f"sda{n}", "fstype": "ext4", "mode": "rw", "path": path} for n, path in enumerate(("/", "/var"))],
        "used_percent",
        "free inodes_free inodes_total inodes_used total used",
    ),
    "net": (
        [{"interface": "eth0"}, {"interface": "eth1"}],
        "",
        "bytes_recv bytes_sent drop_in drop_out err_in err_out packets_recv packets_sent",
    ),
}


class Metric(NamedTuple):
    name: str
    tags: dict[str, str]
    fields: dict[str, float]
    timestamp: int


def metrics_of(plugins: Collection[str], seed: int) -> list[Metric]:
    """Four values in ten are zero, as on a quiet host."""
    random, metrics = np.random.default_rng(seed), []
    for step, host in np.ndindex(ROUNDS, HOSTS):
        for name in plugins:
            series, fractional, whole = PLUGINS[name]
            for tags in series:
                fields = {key: 100 * random.random() for key in fractional.split()}
                fields |= {key: int(random.integers(1 << 34)) for key in whole.split()}
                fields = {key: value * (random.random() > 0.4) for key, value in fields.items()}
                metrics.append(Metric(name, tags | {"host": f"web-{host:03}"}, fields, 1_780_000_000 + 10 * step))
    return metrics


def compact(content: object) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()


def as_flat(metric: Metric) -> dict[str, Any]:
    return {"time": metric.timestamp, "entity": metric.tags["host"], **metric.fields}


def as_influx(metric: Metric) -> bytes:
    tags = "".join(f",{key}={value}" for key, value in sorted(metric.tags.items()))
    fields = ",".join(f"{key}={value}{'i' * isinstance(value, int)}" for key, value in metric.fields.items())
    return f"{metric.name}{tags} {fields} {metric.timestamp}000000000\n".encode()


def as_opcua(metric: Metric, is_wrapped: bool) -> bytes:
    stamp = format_time(metric.timestamp * 10**6)
    payload = {
        key: {"Value": value, "SourceTimestamp": stamp} if is_wrapped else value for key, value in metric.fields.items()
    }
    message = {"DataSetWriterName": metric.name, "SequenceNumber": 1, "Timestamp": stamp, "Payload": payload}
    return compact(
        {"MessageId": "1", "MessageType": "ua-data", "PublisherId": metric.tags["host"], "Messages": [message]}
    )


def avro_schema(name: str) -> dict[str, Any]:
    _, fractional, whole = PLUGINS[name]
    types = {"time": {"type": "long", "logicalType": "timestamp-millis"}, "entity": "string"}
    types |= dict.fromkeys(fractional.split(), "double") | dict.fromkeys(whole.split(), "long")
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in types.items()]}


def as_avro(metric: Metric) -> bytes:
    payload = BytesIO()
    fastavro.schemaless_writer(payload, avro_schema(metric.name), as_flat(metric) | {"time": metric.timestamp * 1000})
    return list(PLUGINS).index(metric.name).to_bytes(5) + payload.getvalue()


def cpu_seconds(read: Callable[[Sequence[bytes]], object], records: list[bytes], poll: int) -> float:
    start = time.process_time()
    for first in range(0, len(records), poll):
        read(records[first : first + poll])
    return time.process_time() - start


def compare(plugins: Collection[str], poll: int, seed: int) -> None:
    metrics = metrics_of(plugins, seed)
    schemas = {place: parse_schema(json.dumps(avro_schema(name))) for place, name in enumerate(PLUGINS)}

    def reader(form: str) -> Callable[[Sequence[bytes]], object]:
        """From bytes to observations, with every reading, as a daemon does by default."""
        layout = Layout(Fields.parse({"format": form}), finds_readings=True, forgives=True, is_whole=False)
        return lambda records: decode_records(records, layout, schemas=schemas)

    formats = {
        "plain JSON": (lambda metric: compact(as_flat(metric)), reader("json")),
        "Influx": (as_influx, reader("influx")),
        "Telegraf JSON": (lambda metric: compact(metric._asdict()), reader("telegraf")),
        "OPC UA, bare": (lambda metric: as_opcua(metric, False), reader("opcua")),
        "OPC UA, wrapped": (lambda metric: as_opcua(metric, True), reader("opcua")),
        "Avro": (as_avro, reader("avro")),
    }
    clean = {name: list(map(write, metrics)) for name, (write, _) in formats.items()}
    spoilt = {
        name: [
            record[: record.rfind(b"=") if name == "Influx" else -9] if n % 100 == 50 else record
            for n, record in enumerate(records)
        ]
        for name, records in clean.items()
    }
    # In turns, so that a busy spell of the machine falls on every format.
    runs = [
        [[cpu_seconds(read, records[name], poll) for records in (clean, spoilt)] for name, (_, read) in formats.items()]
        for _ in range(REPEATS)
    ]
    seconds = np.min(runs, axis=0)
    print(f"\n{', '.join(plugins)}: {len(metrics):,} records in polls of {poll:,}")
    print(f"{'':16} {'µs a record':>12} {'× JSON':>8} {'1% bad, × clean':>16}")
    for name, (good, bad) in zip(formats, seconds, strict=True):
        print(f"{name:16} {1e6 * good / len(metrics):12.1f} {good / seconds[0, 0]:8.1f} {bad / good:16.1f}")


def telegraf(seed: int) -> None:
    for poll in (500, 10_000):
        compare(PLUGINS, poll, seed)


def one_shape(seed: int) -> None:
    """The best case for plain JSON: every record has every reading."""
    compare(["cpu"], 5_000, seed)


if __name__ == "__main__":
    run_sections(__doc__, telegraf, one_shape)
