import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn.observations.wire.opcua import read_opcua

NOON, LATER = "2026-04-03T12:00:00Z", "2026-04-03T12:00:01.1234567Z"
BAD, UNCERTAIN = 0x808C0000, 0x40930000


def rows(content, *names, wanted=(), naming=()):
    cells = read_opcua([json.dumps(content).encode()], wanted, naming)
    assert not cells.rejections
    return list(zip(*(cells.columns[name].to_pylist() for name in names or ("reading", "value")), strict=True))


def network(*messages):
    return {"MessageId": "9", "MessageType": "ua-data", "PublisherId": "plc", "Messages": list(messages)}


def test_each_writer_under_a_publisher_is_an_entity():
    content = network(
        {"DataSetWriterId": 1, "DataSetWriterName": "oven", "Timestamp": NOON, "Payload": {"Heat": 210.5, "On": True}},
        {"DataSetWriterId": 2, "MessageType": "ua-deltaframe", "Payload": {"Heat": 20, "Mode": "idle"}},
        {"DataSetWriterId": 3, "MessageType": "ua-keepalive"},
    )
    assert rows(content, "time", "entity", "reading", "value") == [
        (NOON, "plc/oven", "Heat", 210.5),
        (NOON, "plc/oven", "On", 1),
        (None, "plc/2", "Heat", 20),
    ]
    names = ["PublisherId", "Payload.Mode"]
    assert rows(content, "reading", *names, wanted=names, naming=names[:1]) == [
        ("oven.Heat", "plc", None),
        ("oven.On", "plc", None),
        ("2.Heat", "plc", "idle"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        {"DataSetWriterId": 3, "SequenceNumber": 8},
        {"SequenceNumber": 8, "Timestamp": NOON, "Status": 0},
        {"MessageType": "ua-metadata", "MetaData": {"ConfigurationVersion": {"MajorVersion": 1}}},
        {"MessageType": "ua-status", "IsCyclic": True, "Status": 2},
        network(),
        [],
    ],
)
def test_messages_without_data_give_nothing(content):
    assert rows(content, wanted=["MessageType"]) == []


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("-9007199254740992", [-(2**53)]),
        ("007", []),
        ("NaN", [None]),
        (10**400, [None]),
        (None, []),
        ([1, 2], []),
        ({"Type": 12, "Body": "12"}, []),
        ({"Id": 85, "Namespace": 2}, []),
        ({"Value": 1, "StatusCode": UNCERTAIN}, [1]),
        ({"Value": 1, "Status": {"Code": BAD, "Symbol": "BadSensorFailure"}}, [None]),
        ({"Value": 1, "StatusCode": "BadSensorFailure"}, [None]),
        ({"StatusCode": BAD}, [None]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_counts_as_a_reading(field, expected):
    assert rows({"Payload": {"A": field}}) == [("A", value) for value in expected]


def test_a_bad_message_has_only_missing_values():
    assert rows({"Status": BAD, "Payload": {"A": 1}}) == [("A", None)]


def test_a_structure_gives_its_members_with_its_own_time():
    payload = {"At": {"Value": {"X": 1, "Y": 2}, "SourceTimestamp": LATER}}
    payload["Z"] = {"Value": 3, "SourceTimestamp": "0001-01-01T00:00:00Z"}
    assert rows({"Timestamp": NOON, "Payload": payload}, "time", "reading") == [
        (LATER, "At.X"),
        (LATER, "At.Y"),
        (NOON, "Z"),
    ]


@pytest.mark.parametrize(
    ("fields", "event"),
    [
        ({"ConditionName": "Hot", "ActiveState": {"Text": "Active"}}, "pump.Hot"),
        ({"ConditionName": "Hot", "ActiveState": "Inactive"}, "pump.Hot.cleared"),
        ({"ConditionName": {"Value": "Hot"}, "ActiveState": {"Id": False, "Text": "Aus"}}, "pump.Hot.cleared"),
        ({"ActiveState": "Aus", "ActiveState/Id": {"Type": 1, "Body": False}}, "pump.Too hot.cleared"),
        ({}, "pump.Too hot"),
    ],
)
def test_an_event_is_named_by_its_source_and_condition(fields, event):
    payload = {"SourceName": "pump", "Message": {"Locale": "en", "Text": "Too hot"}, "Time": LATER, "Severity": 700}
    content = {"MessageType": "ua-event", "Timestamp": NOON, "Payload": payload | fields}
    assert rows(content, "time", "event", "reading", "Severity", wanted=["Severity"]) == [(LATER, event, None, "700")]
    assert rows(content, "event", naming=["SourceName"]) == [(event.removeprefix("pump."),)]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b'{"Payload": {"A"', "truncated"),
        (b"7", "got `int`"),
        (b'{"Messages": [{"Payload": {"A": 1}}, 7]}', "`Messages` must hold objects"),
        (b'{"Payload": [1]}', "`Payload` must be an object"),
        (b'{"Timestamp": {}, "Payload": {"A": 1}}', "a time must be text"),
        (b'{"MessageType": "ua-event", "Payload": {"Severity": 1}}', "Its fields are 'Severity'"),
    ],
)
def test_a_bad_record_is_rejected_whole_and_alone(record, cause):
    cells = read_opcua([b'{"A": 1}', record, b'{"A": 2}'], (), ())
    assert cells.places.tolist() == [0, 2]
    assert list(cells.rejections) == [1] and cause in cells.rejections[1].message


WRAPPINGS = [
    lambda value: (value, NOON),
    lambda value: ({"Type": 8 if isinstance(value, str) else 11, "Body": value}, NOON),
    lambda value: ({"Value": value, "SourceTimestamp": LATER}, LATER),
    lambda value: ({"Value": {"Body": value}, "ServerTimestamp": LATER, "StatusCode": 0}, LATER),
    lambda value: ({"UaType": 9, "Value": value, "SourceTimestamp": LATER, "ServerTimestamp": NOON}, LATER),
]
LAYOUTS = [
    lambda payload: {"Timestamp": NOON, **payload},
    lambda payload: {"Timestamp": NOON, "Payload": payload},
    lambda payload: [{"Timestamp": NOON, "Payload": payload}],
    lambda payload: network({"Timestamp": NOON, **payload}),
    lambda payload: {"Messages": {"Timestamp": NOON, "Payload": payload}},
]
NUMBERS = st.floats(-1e300, 1e300) | st.booleans() | st.integers(-(2**63), 2**64).map(str) | st.integers(0, 2**32)


@given(st.dictionaries(st.text(min_size=1), st.tuples(NUMBERS, st.sampled_from(WRAPPINGS))), st.sampled_from(LAYOUTS))
def test_no_layout_or_wrapping_changes_the_readings(fields, layout):
    payload = {f"_{name}": wrap(value)[0] for name, (value, wrap) in fields.items()}
    expected = [(wrap(value)[1], f"_{name}", float(value)) for name, (value, wrap) in fields.items()]
    assert rows(layout(payload), "time", "reading", "value") == expected
