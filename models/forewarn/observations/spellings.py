"""Where a way of writing times keeps each part. It is found from a shape, in which every digit is 0."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from forewarn.errors import InputError, quoted

_LONGEST = 100
_MONTHS = (
    "january januar janvier enero gennaio januari jän jänner",
    "february februar février febrero febbraio februari",
    "march märz mars marzo maart mrz mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
)

_MONTH_NAME = r"(?P<month_name>[^\W\d_]{3,10})\.?"
_WEEKDAY = r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?"
_HALF = r"(?P<half>[ap])\.?\s?m(?![a-z])\.?"
_OFFSET = r"(?P<sign>[-+−])(?P<offset_hour>00?(?!0)|00)(?::?(?P<offset_minute>00)(?::?(?P<offset_second>00))?)?"
_ZONE_NAME = r"(?P<zone>[a-z]{1,5}|[a-z]+(?:/[a-z_-]+){1,2})"
# Beside an offset, a name adds nothing.
_ZONE = rf"(?:\s*(?:(?:utc|gmt)?{_OFFSET}(?:\s*\[[\w/+-]+\]|\s+\([a-z ]+\)|\s+[a-z]{{3,5}})?|\[?{_ZONE_NAME}\]?))?"
_CLOCKS = (
    # After a colon, fewer than three digits could be milliseconds without their zeros, or frames.
    r"(?P<hour>00?)[:h](?P<minute>00?)(?::(?P<second>00?)(?:(?:[.,]|:(?=000))(?P<fraction>0+))?)?",
    r"(?P<hour>00?)\.(?P<minute>00)(?:\.(?P<second>00)(?:[.,](?P<fraction>0+))?)?",
    r"(?P<hour>00)-(?P<minute>00)-(?P<second>00)(?:[.,](?P<fraction>0+))?",
    r"(?P<hour>00|0(?=\s*[ap]\.?m))(?:(?P<minute>00)(?:(?P<second>00)(?:[.,](?P<fraction>0+))?)?)?",
)
# Which of `first`, `middle` and `last` is the day is for the whole column to say.
_DATES = (
    r"(?P<year>0000)(?P<mark>[-/. _])\ ?(?P<month>00?)(?P=mark)\ ?(?P<day>00?)\.?",
    r"(?P<first>00?)(?P<mark>[-/.])\ ?(?P<middle>00?)(?P=mark)\ ?(?P<last>0000|00?)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    r"(?P<year>0000)年(?P<month>00?)月(?P<day>00?)日",
    rf"(?P<year>0000)[-/. ]{_MONTH_NAME}[-/ ]?(?P<day>00?)",
    rf"(?P<first>00?)(?:st|nd|rd|th)?[-/.]?\s*{_MONTH_NAME}[-/,]?\s*(?P<last>0000|00)",
    rf"{_MONTH_NAME}[-/]?\s*(?P<day>00?)(?:st|nd|rd|th)?(?:[-/]|,\s*|\s+)(?P<year>0000|00)",
)
_COMPACT = (
    r"(?P<year>0000)(?P<month>00)(?P<day>00)"
    r"(?:(?P<hour>00)(?P<minute>00)(?:(?P<second>00)(?:[.,]?(?P<fraction>0+))?)?)?"
)
_NUMBER = re.compile(r"[-+]?(?:0+\.?0*|\.0+|0{4,},0+)(?:[eE][-+]?0+)?")
_NUMERIC_DIRECTIVES = {"m": "month", "d": "day", "e": "day", "H": "hour", "I": "hour", "M": "minute", "S": "second"}
_OTHER_DIRECTIVES = {
    "Y": "(?P<year>0000)",
    "y": "(?P<year>00)",
    "j": "(?P<day_of_year>000)",
    "f": "(?P<fraction>0+)",
    "p": _HALF,
    "z": f"(?:z(?P<utc>)|{_OFFSET})",
    "Z": _ZONE_NAME,
    "%": "%",
    **dict.fromkeys("bBh", _MONTH_NAME),
    **dict.fromkeys("aA", r"[^\W\d_]+\.?"),
}
_WORDS = ("mark", "month_name", "weekday", "half", "sign", "zone", "utc")


class Spelling(NamedTuple):
    """`digits` has the bytes at which each part starts and ends. `zone` is a name, or empty."""

    kind: Literal["date", "integer", "decimal", "week"]
    digits: dict[str, tuple[int, int]]
    month: int = 0
    half: str = ""
    offset_sign: int = 0
    zone: str = ""
    mark: str = ""

    @property
    def needs_order(self) -> bool:
        return "first" in self.digits

    def width(self, part: str) -> int:
        start, end = self.digits.get(part, (0, 0))
        return end - start


def spelling_for(shape: str, pattern: str | None, compact_widths: tuple[int, ...]) -> Spelling | None:
    """A number with one of `compact_widths` digits is a date such as 20260403."""
    text = shape.strip()
    if len(text) > _LONGEST or "0" not in text:
        return None
    return _spelling_for(text, len(shape[: shape.index(text)].encode()), pattern, compact_widths)


def is_time_of_day(shape: str) -> bool:
    clocks = (_CLOCKS[0], r"00?[.-]00[.-]00(?:[.,]0+)?", r"00?(?=\s*[ap])")
    return any(re.fullmatch(rf"{clock}(?:\s*{_HALF})?{_ZONE}", shape.strip()[:_LONGEST], re.I) for clock in clocks)


@lru_cache(64)
def expression_for(pattern: str) -> re.Pattern[str]:
    """What a strptime pattern accepts, as an expression over shapes."""
    pieces = re.findall(r"%-?.?|\s+|.", pattern.strip().replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S"), re.S)
    letters = [piece[-1] if piece[0] == "%" and len(piece) > 1 else "" for piece in pieces]
    has_digits = [False, *(bool(letter) and letter in "YyjfmdeHIMS" for letter in letters), False]
    expression, start = "", f"the time format {quoted(pattern)}"
    for place, (piece, letter) in enumerate(zip(pieces, letters, strict=True)):
        if letter in _NUMERIC_DIRECTIVES:
            # With nothing between two numbers, only their widths tell where one ends.
            digits = "00" if has_digits[place] or has_digits[place + 2] else "00?"
            expression += f"(?P<{_NUMERIC_DIRECTIVES[letter]}>{digits})"
        elif letter in _OTHER_DIRECTIVES:
            expression += _OTHER_DIRECTIVES[letter]
        elif piece[0] in "%0123456789":
            known = " ".join(f"%{letter}" for letter in "YymbBdjaAHIpMSfzZ")
            raise InputError(f"{start} has {quoted(piece)}. Write each number and name as one of {known}.")
        else:
            expression += r"\s+" if piece.isspace() else re.escape(piece)
    try:
        compiled = re.compile(expression, re.I)
    except re.error:
        raise InputError(f"{start} gives one part twice. Remove one of them.") from None
    parts = set(compiled.groupindex)
    if "year" not in parts or not ("day_of_year" in parts or ("day" in parts and parts & {"month", "month_name"})):
        raise InputError(f"{start} does not give a whole date. It needs a year, a month and a day, as in %d/%m/%Y.")
    if "I" in letters and "half" not in parts:
        raise InputError(f"{start} has a 12-hour clock without AM or PM. Add %p, or use %H.")
    return compiled


@lru_cache(4096)
def _spelling_for(text: str, padding: int, pattern: str | None, compact_widths: tuple[int, ...]) -> Spelling | None:
    expressions: Iterable[re.Pattern[str]]
    if pattern:
        expressions = [expression_for(pattern)]
    elif _NUMBER.fullmatch(text):
        width = len(re.split("[.,]", text)[0])
        if width not in compact_widths or (width != 14 and width != len(text)):
            is_integer = not text.lstrip("-").strip("0") and text.count("0") <= 19
            return Spelling("integer" if is_integer else "decimal", {})
        expressions = [re.compile(_COMPACT)]
    elif re.match("0000-?[wW]00", text):
        return Spelling("week", {})
    else:
        expressions = _usual_expressions(text) if text.count("0") >= 3 else []
    for expression in expressions:
        if (match := expression.fullmatch(text)) and (spelling := _spelling_from(match, padding)):
            return spelling
    return None


def _spelling_from(match: re.Match[str], padding: int) -> Spelling | None:
    found = {part: text for part, text in match.groupdict().items() if text is not None}
    starts = {part: padding + len(match.string[: match.start(part)].encode()) for part in found if part not in _WORDS}
    digits = {part: (start, start + len(found[part])) for part, start in starts.items()}
    month = _month_numbers().get(found.get("month_name", "").lower(), 0)
    if "month_name" in found and not month:
        return None
    if month and "first" in found and (len(found["last"]) == 4 or len(found["first"]) == 1 or "weekday" in found):
        digits["day"], digits["year"] = digits.pop("first"), digits.pop("last")
    sign = 0 if "sign" not in found else 1 if found["sign"] == "+" else -1
    zone = "" if sign else "UTC" if "utc" in found else found.get("zone", "")
    return Spelling("date", digits, month, found.get("half", "").lower(), sign, zone, found.get("mark", ""))


def _usual_expressions(text: str) -> Iterator[re.Pattern[str]]:
    """Those whose start fits. Compiling all of them would slow every command."""
    for start, rests in _usual_forms():
        if start.match(text):
            yield from (_compiled(start.pattern + rest) for rest in rests)


@cache
def _usual_forms() -> list[tuple[re.Pattern[str], list[str]]]:
    clocks = [rf"{clock}(?:\s*{_HALF})?{_ZONE}" for clock in _CLOCKS]
    between = r"(?:[t_:-]|,?\s+(?:(?:at|-|@)\s+)?|,)"
    forms = [(date, ["", *(between + clock for clock in clocks)]) for date in _DATES]
    forms += [
        (clocks[0], [rf",?\s+{date}" for date in _DATES]),
        (rf"{_MONTH_NAME}\s+(?P<day>00?)\s+", [rf"{clocks[0]}\s+(?P<year>0000)"]),
        ("(?=0{14})", [rf"{_COMPACT}(?=[-+z ]){_ZONE}"]),
    ]
    return [(_compiled(rf"(?:{_WEEKDAY},?\s+)?{start}"), rests) for start, rests in forms]


@cache
def _compiled(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.I)


@cache
def _month_numbers() -> dict[str, int]:
    """Each name, and each start of one that belongs to a single month."""
    months: dict[str, set[int]] = {}
    for number, names in enumerate(_MONTHS, 1):
        for name in names.split():
            for length in range(3, len(name) + 1):
                months.setdefault(name[:length], set()).add(number)
    return {name: min(numbers) for name, numbers in months.items() if len(numbers) == 1}
