"""A message's event name: the message without its padding and measurements.

These rules are frozen once released. Models and history hold the names, so any change here, even one more unit, would
silently turn an event into another. When in doubt a number is kept: a user's rule can join two names, but nothing can
part two faults that were given one.
"""

import hashlib
import re

from forewarn.limits import MAX_NAME_BYTES

_UNITS = (
    "°C °F °K °/s ° ºC ºF º ℃ ℉ degC degF deg % ‰ ppm ppb "
    "V mV kV VAC VDC Vac Vdc mA kA Ah mAh mW kW KW kw MW GW Wh kWh MWh VA kVA MVA VAr kVAr kvar MVAr Mvar "
    "Hz kHz MHz GHz RPM rpm Rpm U/min 1/min Ω ohm Ohm kOhm Nm kNm kN dB dBm dBA "
    "bar Bar barg mbar Pa hPa kPa MPa psi PSI psig mmHg "
    "µm μm mm cm km ft m/s m/s2 m/s² mm/s m/min km/h mph m3 m³ m3/h m³/h Nm3/h ml l/s l/min l/h L/s L/min L/h gpm GPM "
    "mg kg kg/s kg/h t/h mg/l mg/L µS/cm "
    "ns us µs μs ms msec s sec Sec secs second seconds min mins minute minutes hr hrs hour hours day days "
    "byte bytes kB KB MB GB TB KiB MiB GiB TiB B/s kB/s KB/s MB/s GB/s kbps Mbps Gbps kbit/s Mbit/s"
)
# A letter also names one of several fans or lines, so it is a unit only after a decimal or one of its words.
_LETTER_UNITS = {
    "A": "current cur curr amps load overcurrent strom courant i l1 l2 l3",
    "W": "power load p",
    "C": "temp temperature temperatur t",
    "F": "temp temperature t",
    "K": "temp temperature t",
    "m": "level height depth distance length",
    "h": "after for time runtime uptime",
    "N": "force",
    "g": "weight vibration",
    "l": "volume",
    "L": "volume",
    "t": "weight",
    "B": "size",
}
_CODE_WORDS = (
    "err error errno erreur fehler code fault alarm warning event state status step id no nr number "
    "version ver v rev release firmware fw build section parameter param address addr bit"
)
_EQUIPMENT_WORDS = (
    "axis bank bay belt boiler breaker cell channel ch compressor conveyor cpu disk drive engine fan feeder gen "
    "generator heater input inverter line loop module motor node output phase port pump rack sensor slot stage "
    "station string tank turbine unit valve zone"
)
_CODES, _EQUIPMENT = frozenset(_CODE_WORDS.split()), frozenset(_EQUIPMENT_WORDS.split())

_PADDING = re.compile("[\x00-\x20\x7f-\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]+")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
_DAY, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:19|20)\d\d"
_MINUTES = r"(?:[01]?\d|2[0-4]):[0-5]\d"
_AFTER_CLOCK = r"(?: ?[AP]M)?(?:Z| ?[-+]\d\d:?\d\d)?"
_CLOCK = rf"{_MINUTES}(?::[0-5]\d(?:[.,]\d{{1,9}})?)?{_AFTER_CLOCK}"
_DATE = (
    rf"{_YEAR}(?P<a>[-/.])(?:1[0-2]|0?[1-9])(?P=a){_DAY}|{_DAY}(?P<b>[-/.]){_DAY}(?P=b){_YEAR}|[0-3]\d/[0-3]\d/\d\d"
    rf"|{_WEEKDAY}(?:{_DAY}[-/ ]{_MONTH}[-/ ]{_YEAR}|{_MONTH} {_DAY}(?:,? {_YEAR}| {_CLOCK}(?: {_YEAR})?))"
)
_UNIT = "|".join(map(re.escape, sorted([*_UNITS.split(), *_LETTER_UNITS], key=len, reverse=True)))
_END = r"(?![0-9A-Za-z]|[-.:/]\d)"
# Every part has a bounded length or gives nothing back, and a run of digits is taken whole, so a scan is linear.
_TOKEN = re.compile(
    r"(?<![0-9A-Za-z])(?:"
    rf"(?P<stamp>[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}(?![0-9A-Za-z])"
    rf"|(?<!\d[-./])(?:{_DATE})(?:[T :]{_CLOCK})?{_END})"
    r"|(?P<address>0[xX][0-9a-fA-F]++|[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5,31})"
    rf"|(?<!\d[:.])(?P<clock>{_CLOCK})(?!:[0-9a-fA-F]| ?(?:{_UNIT})(?![A-Za-z])){_END})"
    r"|(?P<number>\d++(?:[.,']\d++)*+(?:[eE][-+]\d{1,3}+|(?<=\.\d)[eE]\d{1,3}+)?)"
    rf"(?:(?P<gap> ?)(?P<unit>{_UNIT})(?:(?<=[°%])|(?![A-Za-z_À-ÿ])(?!\d++(?![.\d]*+ ?(?:{_UNIT})))))?",
    re.A,
)
_VALUE = re.compile(
    r"(?:\d+(?:[.,]\d+)?|\d{1,3}(?:[,']\d{3})+(?:\.\d+)?|\d{1,3}(?:[.']\d{3})+,\d+)(?:[eE][-+]?\d+)?", re.A
)
_DECIMAL = re.compile(r"(?:\d+|\d{1,3}(?:[,']\d{3})+)\.\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:\.\d{3})+,\d+", re.A)
_BEFORE = re.compile(r"(?P<word>[A-Za-z_][A-Za-z_0-9]*+)?(?P<link>[ .:=#]*+)(?P<sign>[-+−]? ?)\Z")
_CHAIN_LINK = re.compile(" ?/ ?[-+−]?")
_CONTEXT = 24


def name_of(message: str) -> str:
    """The same for every message that differs only in padding and measurements. Empty for an empty message.

    >>> name_of("Gen. ext. vent. 2, temp:101°C"), name_of("Extra info. Err:309 P: -21.9kW")
    ('Gen. ext. vent. 2, temp: #°C', 'Extra info. Err:309 P: #kW')
    """
    text = without_padding(message)
    tokens = list(_TOKEN.finditer(text))
    pieces, end, is_masked = [], len(text), False
    # From the right, since the numbers of a chain such as 27/42°C take their unit from the last.
    for place in reversed(range(len(tokens))):
        token, previous = tokens[place], tokens[place - 1] if place else None
        following = tokens[place + 1] if is_masked else None
        is_chained = bool(
            following and following["number"] and _CHAIN_LINK.fullmatch(text, token.end(), following.start())
        )
        mask = _mask(token, previous, is_chained)
        is_masked = mask is not None and (is_chained or bool(token["unit"]))
        if mask is None:
            continue
        start = token.start()
        if mask[0] == "#":
            floor = previous.end() if previous else 0
            start -= bool(token["number"]) and start > floor and text[start - 1] in "-+−"
            start -= start > floor and text[start - 1] == " "
            mask = mask if start == 0 or text[start - 1] in "([{/=<>~\"'" else f" {mask}"
        pieces += [text[token.end() : end], mask]
        end = start
    return within_limit(text[:end] + "".join(reversed(pieces)))


def without_padding(text: str) -> str:
    return _PADDING.sub(" ", text).strip(" ")


def within_limit(name: str) -> str:
    """A name that is too long is cut, with a digest that keeps it apart from others."""
    encoded = name.encode(errors="replace")
    if len(encoded) <= MAX_NAME_BYTES:
        return name
    ending = f"…{hashlib.sha256(encoded).hexdigest()[:12]}"
    return encoded[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def _mask(token: re.Match[str], previous: re.Match[str] | None, is_chained: bool) -> str | None:
    """What stands for the token in the name, or None if it stays as typed."""
    if token["stamp"] or token["address"]:
        return "#" if token["stamp"] else None
    text, start, number, unit = token.string, token.start(), token["number"], token["unit"] or ""
    is_decimal = bool(number and _DECIMAL.fullmatch(number))
    if number and not (unit or is_decimal or is_chained):
        return None
    before = _BEFORE.search(text, max(start - _CONTEXT, 0), start)
    assert before
    word, link, sign = before["word"] or "", before["link"], before["sign"]
    is_code = word.lower() in _CODES
    is_numbered = is_code or (word.lower() in _EQUIPMENT and link in ("", " ", ". ", " #"))
    if token["clock"]:
        return None if is_numbered and token["clock"].count(":") == 1 else "#"
    if not _VALUE.fullmatch(number):
        return None
    after = text[token.end() : token.end() + 2]
    # A wide value may touch the unit of the one before it.
    touches_unit = bool(previous and previous["unit"] and previous.end() == start - len(sign))
    is_glued = (bool(word) and not link and not sign and not touches_unit) or (
        bool(word) and link == "." and not sign and not unit
    )
    is_tag = bool(word) and not link and sign == "-" and word.isupper() and not touches_unit
    if unit in _LETTER_UNITS and not is_decimal and word.lower() not in _LETTER_UNITS[unit].split():
        return None if "," not in number or is_numbered or is_glued else f"#{unit}"
    if not unit:
        is_part = after[:1].isalpha() or after[:1] == "_" or (after[:1] == "-" and after[1:].isdigit())
        is_kept = is_glued or is_numbered or is_part or (is_tag and not number.startswith("0."))
        return (
            None
            if is_kept
            or text[start - 1 : start] == "%"
            or (link == "" and word == "" and text[max(start - 5, 0) : start] == "HTTP/")
            else "#"
        )
    if is_glued and not (
        word.isalpha()
        and len(word) >= 3
        and (is_decimal or (len(unit) > 1 and not token["gap"]) or (word[-1].islower() and unit in "%°"))
    ):
        return None
    if token["gap"] and number.isdigit():
        # In "Motor 1 RPM high", the unit starts the next words.
        if (
            after[:1] in (":", "=")
            or is_tag
            or (is_numbered and (is_code or (len(number) < 3 and after[1:].isalpha())))
        ):
            return None
    if is_code and "," in number:
        return f"{number.partition(',')[0]}, #{unit}"
    return f"#{unit}"
