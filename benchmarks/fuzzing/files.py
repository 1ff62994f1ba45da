"""Whole files and polls, under several mappings, and `init`."""

import contextlib
import gzip
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from forewarn.api.surveying import survey_files
from forewarn.errors import InputError
from forewarn.observations.csv_text import decode_csv_lines, find_header
from forewarn.observations.decoded import Decoded
from forewarn.observations.fields import Fields
from forewarn.observations.files import decode_file
from forewarn.observations.habits import Habits
from forewarn.observations.layout import Layout
from forewarn.observations.streams import decode_records
from forewarn.schema import parse_yaml
from forewarn.survey.wording import configuration_of, report_of
from forewarnd.config import Config

_HEADER = b"time,entity,event,v,end,on\n"
_CSV = _HEADER + b'2026-04-03T10:00:00Z,007,"A, 5 kW",1.5,-,1\n\n# note\n1775210531,p_1,B,,1775210599,0\n'
_LOCAL = "Titel\r\nDate;Time;Entity;Event;v\r\n13.04.2026;10.02.11;Öl;hoch 2,5 °C;1.234,5\r\n;;;;\r\n"
_JSON = (
    b'{"time": 5, "entity": "p_1", "event": "A 1.5V", "v": 2, "on": true, "end": 9, "a": {"b": 7}}\n'
    b'{"time": "2026-04-03 10:00", "event": 7, "v": "3", "on": 0, "items": [{"event": "B", "v": 1}, {"time": 6}]}\n'
)
_MAPPINGS = [
    {},
    {"message": "event", "flags": "on", "counters": "v", "chatter": "5s", "timezone": "Europe/Paris"},
    {"entity": {"from": "entity", "match": r"(\w)_"}, "event": "{event}.{v}", "end": "end", "unless": {"on": "2"}},
    {"tag": "event", "value": "v", "missing": "-200", "dates": "day-first"},
    {"each": "items", "entity": "a.b", "groups": {"g": {"v": "1"}}},
    {"state": {"column": "on", "raise": ["1", "true"], "clear": "0"}},
]


def _zipped(content: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("log.csv"), content)
    return file.getvalue()


_TEXTS = [_CSV, _LOCAL.encode("cp1252"), _LOCAL.encode("utf-16"), _JSON, b"[" + _JSON.replace(b"\n", b",", 1) + b"]"]
SEEDS = {
    "file": [*_TEXTS, gzip.compress(_CSV, mtime=0), _zipped(_CSV)],
    "poll": [_CSV.removeprefix(_HEADER), _JSON],
    "init": _TEXTS,
}


def fuzz_file(data: bytes) -> None:
    with _saved(data) as path, contextlib.suppress(InputError):
        layout = Layout(_fields_for(data), finds_readings=True)
        _check(decode_file(path, layout)[0], layout)


def fuzz_poll(data: bytes) -> None:
    """A stream must never raise, or one record would stop the daemon for good."""
    layout, lines = (
        Layout(_fields_for(data), ("v",), finds_readings=True, forgives=True, is_whole=False),
        data.split(b"\n"),
    )
    _check(decode_records(lines, layout), layout)
    if not layout.fields.each:
        _check(decode_csv_lines(lines, find_header(_HEADER, layout), layout), layout)


def fuzz_init(data: bytes) -> None:
    with _saved(data) as path:
        try:
            survey = survey_files([path], {"skip_bad_rows": True})
        except InputError:
            return
    assert list(report_of(survey))
    written = parse_yaml(configuration_of(survey, {"file": {"path": "log"}}).encode(), "forewarn.yaml", Config)
    assert written.fields == Fields.parse(survey.fields)


def _fields_for(data: bytes) -> Fields:
    return Fields.parse(_MAPPINGS[zlib.crc32(data) % len(_MAPPINGS)])


def _check(decoded: Decoded, layout: Layout) -> None:
    assert len(decoded.batch) == len(decoded.places)
    batch = Habits(layout.fields).apply(decoded.batch.in_time_order())
    assert all(batch.entities[code] for code in batch.entity) and (batch.entity >= 0).all()
    assert len(set(batch.events)) == len(batch.events) > batch.event.max(initial=-1)


@contextlib.contextmanager
def _saved(data: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "log").write_bytes(data)
        yield path
