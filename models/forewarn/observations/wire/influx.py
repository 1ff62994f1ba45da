"""Influx line protocol: `measurement[,tag=value...] field=value[,field=value...] [time]`.

In a name, a backslash escapes a following space, comma or equals sign and is otherwise itself, which is how Telegraf
writes Windows paths. A quoted string may hold line breaks. One bad line rejects its whole record.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache

import msgspec

from forewarn.errors import quoted
from forewarn.observations.cells import Cells
from forewarn.observations.wire.long_rows import Rows, read_long_rows
from forewarn.observations.wire.metrics import MetricNamer, Series
from forewarn.observations.wire.records import not_readable

_EXPECTED = "Influx line protocol"
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), False)

# Every repeat is possessive, so that no input takes more than linear time.
_MEASUREMENT = r"(?:[^ ,\\\n]++|\\[ ,]?+)++"
_NAME = r"(?:[^ ,=\\\n]++|\\[ ,=]?+)++"
_NUMBER = r"-?+[0-9]++i|[0-9]++u|-?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_VALUE = rf'(?>{_NUMBER}|"(?:[^"\\]++|\\[\s\S])*+"|{"|".join(sorted(_BOOLEANS, reverse=True))})'
_SERIES = rf"{_MEASUREMENT}(?:,{_NAME}={_NAME})*+"
# The first repeat adds nothing to the grammar, but takes the usual fields in half the time.
_FIELDS = rf"(?:[a-z_A-Z0-9]++=[0-9]++(?:\.[0-9]++,|i,|,))*+{_NAME}={_VALUE}(?:,{_NAME}={_VALUE})*+"
_BLANKS_AND_COMMENTS = r"(?:[ \t\r\n]++|#[^\n]*+)*+"
_LINE = re.compile(rf"({_SERIES}) ++({_FIELDS})(?: ++(-?[0-9]{{1,19}}))?+[ \t\r]*+(?:\n|\Z)" + _BLANKS_AND_COMMENTS)
_START = re.compile("\ufeff?" + _BLANKS_AND_COMMENTS)
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})")
_FIRST_NAME = re.compile(_MEASUREMENT)
_JSON_FIELDS = msgspec.json.Decoder(dict[str, float | bool | str])
_SOUND_START = re.compile(
    rf"(?P<series>{_SERIES})(?P<gap> ++(?:{_NAME}={_VALUE},)*+(?P<fields>{_NAME}={_VALUE} ++)?)?|"
)


def read_influx(records: Sequence[bytes], wanted: Collection[str], naming: Collection[str]) -> Cells:
    """
    >>> cells = read_influx([b"disk,host=db1,path=/ free=7i 1700000000000000000"], (), ())
    >>> [cells.columns[name].to_pylist() for name in ("entity", "reading", "value")]
    [['db1'], ['disk.free{path=/}'], [7.0]]
    """
    namer = MetricNamer(wanted, naming)

    @cache
    def series_of(text: str) -> Series:
        return namer.series(*_parse_series(text))

    def rows_of(record: bytes) -> list[Rows]:
        try:
            text = record.decode()
        except UnicodeDecodeError as error:
            raise not_readable(record, _EXPECTED, f"byte {error.start + 1} is not UTF-8") from None
        rows, position = [], _end_of(_START, text)
        while position < len(text):
            if not (line := _LINE.match(text, position)):
                raise not_readable(record, _EXPECTED, _fault(text, position))
            series, fields, time = line.groups()
            rows.append(namer.rows(series_of(series), _parse_fields(fields), time and int(time)))
            position = line.end()
        return rows

    return read_long_rows(records, rows_of, namer.extras)


def _end_of(pattern: re.Pattern[str], text: str) -> int:
    return found.end() if (found := pattern.match(text)) else 0


def _parse_series(text: str) -> tuple[str, dict[str, str]]:
    end = _end_of(_FIRST_NAME, text)
    tags = _TAG.findall(text, end)
    if "\\" not in text:
        return text[:end], dict(tags)
    return _unescaped(text[:end], " ,"), {_unescaped(key): _unescaped(value) for key, value in tags}


def _parse_fields(text: str) -> dict[str, float | bool | str]:
    if '"' not in text and "\\" not in text:
        # Without strings and escapes, a few replacements make JSON of most lines, and its parser is the quickest.
        members = f"{text},".replace("i,", ",").replace("u,", ",")[:-1].replace("=", '":').replace(",", ',"')
        try:
            return _JSON_FIELDS.decode(f'{{"{members}}}')
        except ValueError:
            pass
    return {_unescaped(key): _parse_value(value) for key, value in _FIELD.findall(text)}


def _parse_value(text: str) -> float | bool | str:
    if text[0] == '"':
        return "\\".join(part.replace('\\"', '"') for part in text[1:-1].split("\\\\"))
    return _BOOLEANS[text] if text in _BOOLEANS else float(text.rstrip("iu"))


def _unescaped(name: str, marks: str = " ,=") -> str:
    for mark in marks if "\\" in name else "":
        name = name.replace("\\" + mark, mark)
    return name


def _fault(text: str, start: int) -> str:
    if text.startswith(("{", "["), start):
        return "it looks like JSON"
    sound = _SOUND_START.match(text, start)
    assert sound
    rest = text[sound.end() :].partition("\n")[0]
    if sound["fields"]:
        expected = "a time, as a whole number"
    elif sound["gap"]:
        expected = 'a field, such as used=1.5, count=3i, up=true or state="on"'
    elif sound["series"]:
        expected = "a tag, such as ,host=db1, or a space and then the fields"
    else:
        expected = "a measurement"
    number = text.count("\n", 0, sound.end()) + 1
    return f"line {number} has {quoted(rest) if rest else 'nothing'} where it needs {expected}"
