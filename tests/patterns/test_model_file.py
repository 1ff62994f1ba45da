import pytest
from hypothesis import given

from forewarn import InputError, Model
from forewarn.durations import HOUR, MINUTE, format_duration, parse_duration
from tests.strategies import models
from tests.timelines import chain, model_of


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "model.yaml").write_text(text, encoding=encoding)
        return Model.load(tmp_path / "model.yaml")

    return load


@given(models())
def test_a_saved_model_loads_as_it_was(tmp_path_factory, model):
    path = tmp_path_factory.getbasetemp() / "saved.yaml"
    model.save(path)
    assert path.read_text().startswith("format: 1\n")
    assert Model.load(path).to_plain() == model.to_plain()


@pytest.mark.parametrize("name", ["007", "NO", "null", "1e3", "~", "<<", "a: b", "Öl 温度", "2026-01-01", "\x1b[0m"])
def test_any_name_survives_the_file(load, name):
    assert load(model_of(chain(name, name=name)).to_yaml()).patterns[0].steps == {"a": name}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unquoted_names_and_hours_stay_as_typed(load, encoding):
    text = "patterns:\r\n- {name: 1.50, steps: {1: 007, on: NO}, within: 1m, hours: [22:00, 6:00]}\r\n"
    [pattern] = load(text, encoding).patterns
    assert (pattern.name, pattern.steps, pattern.hours) == ("1.50", {"1": "007", "on": "NO"}, (22 * HOUR, 6 * HOUR))


def test_a_predicted_event_without_a_target_takes_its_spans_from_the_patterns():
    model = model_of(
        chain("A", name="a", predicts={"event": "F", "after": ["1m", "5m"]}),
        chain("B", name="b", predicts={"event": "F", "after": ["2m", "9m"]}),
    )
    target = model.all_targets["F"]
    assert (target.lead, target.horizon, target.quiet) == (MINUTE, 9 * MINUTE, 9 * MINUTE)


def count(**bounds):
    return {"event": "A", "last": "1m", **bounds}


def change(source, to, low):
    return {"from": source, "to": to, "delay": ["-1s", "1s"], "change": {"v": [low, None]}}


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (chain("A", "B", delay=("5s", "1s")), "cannot match: its delays contradict"),
        (chain("A", "B", "C", delay=("5s", "9s"), within="9s"), "delays and `within` contradict"),
        (chain("A", "B", delay=("0s", None)), "Add `within`"),
        (chain("A", "B") | {"constraints": [change("a", "b", 1), change("b", "a", 0)]}, "no values of 'v'"),
        (chain("A", "B") | {"constraints": [change("a", "x", 1)]}, "names no step"),
        (chain("A", require=[count(at_most=0)]), "its steps put 1"),
        (chain("B", require=[count(at_most=1), count(at_least=2)]), "other counts need 2"),
        (chain("B", require=[count(at_least=2, at_most=1)]), "`at_least` is above"),
        (chain("A", require=[count(event="G", at_most=0)]), "its steps put 1"),
        (chain("B", require=[{"event": "A", "since": "G", "at_least": 1}]), "no 'A' can come after the last 'G'"),
        (chain("B", require=[count(at_least=1001)]), "limit of 1,000"),
        (chain("B", require=[count(at_least=1, since="C")]), "either `last` or `since`"),
        (chain("A", hours=["06:00", "06:00"]), "starts where it ends"),
        (chain("A", wait=30), "with a unit"),
        (chain("A", wait="-1s"), "cannot be negative"),
        (chain("A" * 1025), "limit of 1 KiB"),
        (chain("A", predicts={"event": "F"}), "predicted, but not when"),
        (chain("A", wiat="1s"), "Did you mean 'wait'"),
        ({"name": "long", "steps": dict.fromkeys("abcdefghi", "A"), "within": "1s"}, "limit of 8 steps"),
    ],
)
def test_a_wrong_pattern_is_refused_with_the_reason(pattern, reason):
    with pytest.raises(InputError, match=reason):
        model_of(pattern, groups={"G": ["A*"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patterns:\n- name: x\n  steps: {a: A}\n  wait: soon\n", r"line 4: patterns\['x'\].wait: 'soon' is not a"),
        ("patterns:\n- name: x\n  steps: {a: A, a: B}\n", "line 3: .*'a' appears twice"),
        ("patterns: [{name: x, steps: {a: A}}, {name: x, steps: {a: B}}]", "2 patterns are named 'x'"),
        ("format: 2\nsomething: new", "format '2'.*Upgrade"),
        ("timezone: Europe/Pariss", "Europe/Paris\\."),
        ("forget: 1m\ntargets: [{event: F, horizon: 1h}]", "at least the 1h"),
        ("patterns: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("patterns:\n\t- name: x", "line 2: not valid YAML"),
        ("", "expected keys with values"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "written"), [("500ms", "500ms"), ("90s", "90s"), ("1h30m", "90m"), ("1.5d", "36h"), ("-2s", "-2s")]
)
def test_durations_are_read_exactly(text, written):
    assert format_duration(parse_duration(text)) == written
