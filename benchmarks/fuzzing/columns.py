"""Times, numbers and messages. The lines of the input are a column."""

import random
from contextlib import suppress

import numpy as np
import pyarrow as pa

from forewarn.durations import NEVER
from forewarn.errors import InputError
from forewarn.limits import MAX_NAME_BYTES
from forewarn.observations import messages, numbers, times

SEEDS = {
    "times": [
        b"2026-10-25T02:30:00.5+02:00\n2026-10-25 02:40\n2026-10-25 02:10\n2026-03-29 02:30\n2026-W14-5",
        b"13/04/2026 2:00:07 PM\n3.4.26 18.00.00\n03-Apr-26\nFri, 03 Apr 2026 10:02:11 CEST\n10:02:11",
        b"03/Apr/2026:10:02:11 +0200\nApr 3 2026 24:00 Europe/Paris\nFri Apr  3 10:02:11 2026\n9999-12-31 23:59 EST",
        b"20260403\n20260403100211\n1700000000\n1.7e9\n-5\n46115,5\n1700000000123456789",
        b"%d/%m/%Y %H:%M:%S.%f%z\n03/04/2026 10:02:11.5Z\n03/04/2026 11:02:11.5+0100",
    ],
    "numbers": [b"1.234,5\n1,234\n-200\n1 234,5\n1'234.5\n\xe2\x88\x921e-3\n#DIV/0!\n0,123\ninf\non\n.5\n1.234.567"],
    "messages": [
        "(?<code>\\d+) (\\w[^)]*)\nErr:309 P:-21.9kW\nF317/ 42°C at 2026-04-03 10:02:11\nCode 4,714° v1.2.3".encode(),
        b"(?P<code>[[:alpha:]]+)\\Q(\\E|x{2}\nApr 3 10:02:11 MEAN-3.2V 0e-2s\n123e4567-e89b-12d3-a456-426614174000",
    ],
}


def fuzz_times(data: bytes) -> None:
    choose, lines = _options_and_lines(data)
    column = pa.array(lines, pa.string())
    times.has_only_dates(column)
    times.has_only_times_of_day(column)
    with suppress(InputError):
        rules = times.TimeRules(
            choose.choice(["UTC", "Europe/Paris", "America/Chicago"]),
            choose.choice([None, None, "day-first", "month-first", "year-first"]),
            lines[0] if "%" in lines[0] else None,
            choose.choice([None, None, None, None, "s", "ns", "excel"]),
            choose.choice([None, "later"]),
            choose.random() < 0.7,
        )
        times.spelling_of(column, rules)
        times.order_shown_by(column, [column[::-1], pa.array(range(len(column)))], rules)
        column = times.joined(column, column[::-1]) if choose.random() < 0.1 else column
        parsed, faults = times.parse_times(column, rules, np.arange(len(column)) % 2)
        assert sorted(faults) == np.flatnonzero(parsed == NEVER).tolist()
        times.format_times(parsed[parsed != NEVER])


def fuzz_numbers(data: bytes) -> None:
    choose, lines = _options_and_lines(data)
    column, missing = pa.array(lines, pa.string()), lines[: choose.randrange(2)]
    numbers.holds_numbers(column, missing)
    columns = {"all": column, "some": column[1:3]}
    parsed = numbers.parse_readings(columns, choose.choice([None, None, ".", ","]), missing)
    for values, faults in (*parsed.values(), numbers.parse_flags(column, missing)):
        assert np.isnan(values[list(faults)]).all()
        assert not np.isinf(values).any()


def fuzz_messages(data: bytes) -> None:
    choose, lines = _options_and_lines(data)
    for line in lines:
        assert len(messages.name_of(line).encode()) <= MAX_NAME_BYTES
        assert messages.name_of(f" {line.replace(' ', '  ')}\t") == messages.name_of(line)
    with suppress(InputError):
        column, groups = pa.array(lines, pa.string()), messages.check_pattern(lines[0])
        assert list(messages.extract(column, lines[0])) == groups
        event = choose.choice([None, "Err {code}", lines[-1]])
        rule = messages.Rule.parse({"match": lines[0], "event": event, "readings": groups[:1]})
        messages.read_messages(column, [rule])[0].validate(full=True)


def _options_and_lines(data: bytes) -> tuple[random.Random, list[str]]:
    return random.Random(data), data.decode(errors="replace").split("\n")
