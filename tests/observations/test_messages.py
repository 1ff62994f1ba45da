import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn.errors import InputError
from forewarn.observations.messages import Rule, check_pattern, extract, name_of, read_messages

# Saved models hold these names. Add rows, but never change one.
MASKED = {
    "Gen. ext. vent. 2, temp: #°C": ["Gen. ext. vent. 2, temp:101°C", " Gen. ext.  vent. 2, temp: -5 °C\t"],
    "STD #V MEAN #V": ["STD 7.031V MEAN-3.2V", "STD 7.0V MEAN 3.2V", "STD17.0V MEAN13.2V"],
    "nac/gear: #/#°C": ["nac/gear: 27/ 42°C", "nac/gear:-3/102°C"],
    "fan F317/#°C": ["fan F317/308°C", "fan F317/ 38°C"],
    "Err:309 P: #kW": ["Err:309 P: 189.4kW", "Err:309 P:1,244.9 kW", "Err:309 P:-5,6kW"],
    "Pause #kW #RPM": ["Pause   -3.1kW    14RPM", "Pause-1244.9kW1673RPM"],
    "Code 4, #°": ["Code 4,    714°", "Code 4,714°", "Code 4,-714°"],
    "CableTw #": ["CableTw  0.1", "CableTw-1.5"],
    "Rotor Cur L2: #A": ["Rotor Cur L2:2300A", "Rotor Cur L2: 23 A", "Rotor Cur L2: 2.5A"],
    "CPU #%": ["CPU 95%", "CPU100%", "CPU 95 %"],
    "Alarm: #°C": ["Alarm: 85 °C", "Alarm:105°C"],
    "t: #s": ["t:    0e-2s", "t: 5s"],
    "range # #bar": ["range 1.5-2.5 bar"],
    "backup ended at #": ["backup ended at 9:02", "backup ended at 2026-04-03T10:02:11.5Z", "backup ended at 3.4.2026"],
    "connection at #": ["connection at Fri Jun 17 07:07:00 2005", "connection at 03/Apr/2026:10:02:11 +0200"],
    "job # done": ["job 123e4567-e89b-12d3-a456-426614174000 done"],
    "[#] eth0: link up, #Mbps": ["[   12.345678] eth0: link up, 100Mbps", "[98765.432100] eth0: link up, 1000 Mbps"],
    "took=#ms (#KB)": ["took=12ms (1.5 KB)"],
    "": ["", " \t"],
}
KEPT = [
    *("Err:309", "SERVICE state: 1", "Generator 1 in", "S515A", "Fan 1A", "Fan: 1A", "Line 2 A", "Error 3.12"),
    *("from 10.0.0.12:22", "version 1.2.3", "firmware 2.10", "TLSv1.2", "GET / HTTP/1.1", "kernel 2.6.5-1.358"),
    *("00:11:22:33:44:55", "pci 0000:00:1f.2", "status 0x1F", "Error 80h", "GigabitEthernet1/0/24", "802.1X failed"),
    *("DB10.DBX2.1", "%I0.5", "Input I 0.5 open", "N7:10/3", "TI-101.2 high", "P-101A trip", "TT-101 °C high"),
    *("Motor 1 RPM high", "Tank 2 min level", "Line 2 sec. pump", "Conveyor 3.1 jam", "Fault 12:30", "state: 1,0"),
    *("usb 1-1.2: reset", "24V supply failed", "3.3V rail low"),
    *("sshd[1234]: error", "Pump 2 Start", "Bay 3 West", "Drive 4 FAULT", "B2s", "id 5e3a", "Valve 1.2A open"),
]


@pytest.mark.parametrize(("name", "messages"), MASKED.items())
def test_padding_and_measurements_do_not_change_a_name(name, messages):
    assert {name_of(message) for message in [*messages, name]} == {name}


@pytest.mark.parametrize("message", KEPT)
def test_codes_and_states_stay_as_typed(message):
    assert name_of(message) == message


def test_a_long_name_is_cut_and_stays_apart_from_others():
    one, other = (name_of("é" * 2000 + end) for end in "ab")
    assert one != other
    assert one == name_of(one) == "é" * 504 + "…8e1e782454cb"


@pytest.mark.parametrize("piece", ["1", "1.", "1.5/", "1kW", "1s1.", "a1:", " "])
def test_a_long_message_takes_linear_time(piece):
    assert len(name_of(piece * 20_000).encode()) <= 1024


@given(
    st.sampled_from(["temp:", "Pressure", "MEAN", "ref.:", "x=", "Err:309 P:", "F317/"]),
    st.sampled_from(["°C", "kW", " bar", "m/s", "%", "RPM"]),
    st.floats(-1e5, 1e5),
    st.integers(0, 9),
    st.integers(0, 3),
)
def test_a_value_of_any_width_gives_one_name(label, unit, value, width, places):
    places = max(places, int(label.isalpha() and unit == " bar"))
    name = name_of(f"{label}{value:{width}.{places}f}{unit} high")
    assert name == name_of(f"{label} 1.5{unit} high") == name_of(name)


def test_the_first_rule_that_matches_gives_the_name_and_readings():
    rules = [
        Rule(match=r"Err:(?<code> *\d+) P:(?P<power>.*)kW", event="{{Err}} {code}", readings=("power",)),
        Rule(match=r"(Pause|Err).* (?<power>\S+)kW", readings=("power",)),
        Rule(match=r"^(\w+) pump", event="{1}"),
        Rule(match="Run", event="running"),
    ]
    column = pa.chunked_array([["Err: 82 P: -5,6kW", "Pause  3.1kW", "IGBT pump 3"], ["Run", " ", None, "t: 5s"]])
    names, readings = read_messages(column, rules)
    assert names.to_pylist() == ["{Err} 82", "Pause #kW", "IGBT", "running", None, None, "t: #s"]
    assert readings["power"].to_pylist() == ["-5,6", "3.1", *[None] * 5]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"match": "(a"}, r"match: .* missing \)"),
        ({"match": "(?<=a)b"}, "look-around"),
        ({"match": r"(a)\1"}, "back-references"),
        ({"match": "(?<a>x)(?<a>y)"}, "different word"),
        ({"match": "(?<code>x)", "event": "{cod}"}, "Did you mean 'code'"),
        ({"match": "x", "readings": ["t"]}, "no group named 't'"),
        ({"match": "x", "event": "a {"}, "lone brace"),
    ],
)
def test_a_rule_is_checked_on_load(rule, message):
    with pytest.raises(InputError, match=message):
        Rule.parse(rule)


def test_groups_are_found_outside_classes_and_escapes():
    assert check_pattern(r"(?i)[(][]()][[:alpha:](]\((?:a)\Q(\E(b)(?<größe>c)(d)") == ["1", "größe", "3"]
    found = extract(pa.array(["L1-a", "L2", "x", None]), r"(?<line>L\d)(?:-(.))?")
    assert found["line"].to_pylist() == ["L1", "L2", None, None]
    assert found["2"].to_pylist() == ["a", "", None, None]


def test_an_expression_cannot_hang():
    assert extract(pa.array(["a" * 10_000 + "!"]), "^(a+)+$")["1"].to_pylist() == [None]
