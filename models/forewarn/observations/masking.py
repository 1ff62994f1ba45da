"""A message's event name: the message without its padding and measurements.

These rules are frozen once released. Models and history hold the names, so any change here, even one more unit, would
silently turn an event into another. When in doubt a number is kept: a user's rule can join two names, but nothing can
part two faults that were given one.
"""

import hashlib
import re
from typing import NamedTuple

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
    "version ver rev release firmware fw build section parameter param address addr bit"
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
_BEFORE = re.compile(r"([A-Za-z_][A-Za-z_0-9]*+)?([ .:=#/]*+)([-+−]?) ?\Z")
_CHAIN_LINK = re.compile(r" ?/ ?[-+−]?|(?<=\.\d)-|(?<=\.\d\d)-", re.A)
_BIT_ADDRESS = re.compile(r"(?:[IQMEA]|DBX|[IQM]X) \d+\.[0-7]", re.A)
_REST_OF_NAME = re.compile(r"[A-Za-z_]|-\d", re.A)
_NEXT_WORDS = re.compile("[:=]|[ .][ A-Za-z]")
_RATED_THING = re.compile(r" (?:[AD]C )?(?:(?:power )?supply|rail|psu|fuse)\b", re.I | re.A)
_CONTEXT = 24


def name_of(message: str) -> str:
    """The same for every message that differs only in padding and measurements. Empty for an empty message.

    >>> name_of("Gen. ext. vent. 2, temp:101°C"), name_of("Extra info. Err:309 P: -21.9kW")
    ('Gen. ext. vent. 2, temp: #°C', 'Extra info. Err:309 P: #kW')
    """
    text = without_padding(message)
    tokens = list(_TOKEN.finditer(text))
    pieces, end, measurement_at = [], len(text), None
    # From the right, since the numbers of a chain such as 27/42°C take their unit from the last.
    for token, previous in reversed(list(zip(tokens, [None, *tokens], strict=False))):
        is_chained = measurement_at is not None and bool(_CHAIN_LINK.fullmatch(text, token.end(), measurement_at))
        mask, start = _mask(token, previous, is_chained), token.start()
        measurement_at = start if mask and (is_chained or token["unit"]) else None
        if mask is None:
            continue
        if mask.startswith("#"):
            # A sign or a wide value may have eaten the padding, so the name has its own.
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


class _Before(NamedTuple):
    """The word before a number, the punctuation after that word, and the number's sign."""

    word: str
    link: str
    sign: str

    @property
    def is_code(self) -> bool:
        return self.word.lower() in _CODES

    @property
    def is_numbered(self) -> bool:
        """Whether the number says which one, as in "Pump 2", and not how much, as in "Pump: 2"."""
        return (self.is_code or self.word.lower() in _EQUIPMENT) and self.link in ("", " ", ". ", " #")

    @property
    def is_glued(self) -> bool:
        return bool(self.word) and not self.link and not self.sign

    @property
    def is_tag(self) -> bool:
        return self.word.isupper() and not self.link and self.sign == "-"


def _mask(token: re.Match[str], previous: re.Match[str] | None, is_chained: bool) -> str | None:
    """What stands for the token in the name, or None if it stays as typed."""
    if token["stamp"] or token["address"]:
        return "#" if token["stamp"] else None
    text, number, unit = token.string, token["number"], token["unit"]
    if number and not ((unit or is_chained or _DECIMAL.fullmatch(number)) and _VALUE.fullmatch(number)):
        return None
    # The end of a version or an address, such as 2.6.5-1.358 or 1-1.2.
    if number and not unit and previous and not previous["unit"] and text[previous.end() : token.start()] == "-":
        return None
    # The 24V supply and the 5V supply are different things.
    if unit and unit.startswith("V") and _RATED_THING.match(text, token.end()):
        return None
    # The unit of the value before is not a word that this one belongs to.
    floor = previous.end() if previous and previous["unit"] and previous["unit"] not in _LETTER_UNITS else 0
    found = _BEFORE.search(text, max(token.start() - _CONTEXT, floor), token.start())
    before = _Before(*(found.groups("") if found else ("", "", "")))
    after = text[token.end() : token.end() + 2]
    if token["clock"]:
        return None if (before.is_code or before.is_numbered) and token["clock"].count(":") == 1 else "#"
    if not unit:
        return None if _is_identifier(number, before, after, is_chained) else "#"
    if not _is_measurement(number, token["gap"], unit, before, after):
        return None
    # In "Code 4,714°", the value has eaten the padding after a comma.
    code, comma, _ = number.partition(",")
    return f"{code}, #{unit}" if comma and before.is_code and before.is_numbered else f"#{unit}"


def _is_identifier(number: str, before: _Before, after: str, is_chained: bool) -> bool:
    """For a decimal without a unit, or a number at the start of a chain."""
    if before.is_glued or before.is_code or before.is_numbered or (before.is_tag and not number.startswith("0.")):
        return True
    if is_chained:
        return False
    is_bit_address = before.link == " " and bool(_BIT_ADDRESS.fullmatch(f"{before.word} {number}"))
    ends_a_name = bool(before.word) and before.link in (".", "/") and not before.sign
    starts_a_name = bool(_REST_OF_NAME.match(after))
    return is_bit_address or ends_a_name or starts_a_name


def _is_measurement(number: str, gap: str, unit: str, before: _Before, after: str) -> bool:
    is_whole = number.isdigit()
    if unit in _LETTER_UNITS and before.word.lower() not in _LETTER_UNITS[unit].split():
        is_decimal = bool(_DECIMAL.fullmatch(number)) or "," in number
        if not is_decimal or before.is_numbered or before.is_code or (before.is_tag and len(number) > 4):
            return False
    if before.is_glued:
        is_word = before.word.isalpha() and len(before.word) >= 3 and not before.is_code
        return is_word and (not is_whole or (not gap and (len(unit) > 1 or unit in "%°")))
    if not (gap and is_whole):
        return True
    # In "Motor 1 RPM high" and "Tank 2 min: 5", the unit starts the next words.
    is_small = len(number) <= (1 if unit[0] in "%°" else 2)
    return not (before.is_tag or (is_small and before.is_numbered and _NEXT_WORDS.match(after)))
