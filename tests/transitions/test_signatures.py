import numpy as np
import pandas as pd
from hypothesis import given

import forewarn
from forewarn.durations import SECOND
from forewarn.transitions.findings import Relation
from forewarn.transitions.signatures import Chain, abduce, find_signatures
from tests.strategies import logs
from tests.timelines import batch_of


def relation(source, follower, probability=1.0, bjl=1.0, delay=(1, 3)):
    return Relation(source, follower, 1, probability, bjl, 1.0, (delay[0] * SECOND, delay[1] * SECOND), None, True, "")


def test_the_papers_example_has_its_signature():
    log = pd.DataFrame({"time": range(24), "entity": "x", "event": list("1H0L") * 6})
    found = forewarn.mine_signatures(log, "H", adjacent=True)
    assert found[["path", "anticipation", "cover"]].iloc[0].tolist() == [["1", "H"], 1, 1]


def test_a_path_grows_only_while_the_heuristic_does():
    # With equal BJL, a second relation multiplies h by 4 × its probability.
    relations = [relation("B", "T"), relation("A", "B", 0.3), relation("X", "B", 0.2), relation("T", "A")]
    assert [Chain.of(path).events for path in abduce(relations, "T")] == [("B", "T"), ("A", "B", "T")]


@given(logs(least=20, most=50, last_second=30))
def test_rates_are_shares_by_their_definitions(rows):
    def times(event):
        return [(entity, time) for time, entity, name, _ in rows if name == event]

    def leads_to(first, second):
        return first[0] == second[0] and 1 <= second[1] - first[1] <= 3

    expected = {}
    after_a = {b for b in times("B") if any(leads_to(a, b) for a in times("A"))}
    for path, ends in ((("B", "C"), set(times("B"))), (("A", "B", "C"), after_a)):
        if ends and times("C"):
            anticipation = np.mean([any(leads_to(end, c) for c in times("C")) for end in ends])
            expected[path] = anticipation, np.mean([any(leads_to(end, c) for end in ends) for c in times("C")])
    found = find_signatures(batch_of(rows).in_time_order(), [relation("A", "B"), relation("B", "C")], "C", 0, 0)
    assert {each.chain.events: (each.anticipation, each.cover) for each in found} == expected


def test_a_planted_chain_is_a_signature_and_its_common_last_step_alone_is_not():
    random = np.random.default_rng(0)
    starts = random.uniform(0, 1e7, 200)
    times = {"A": starts, "B": starts + random.uniform(10, 20, 200), "T": starts + random.uniform(60, 90, 200)}
    times["B"] = np.append(times["B"], random.uniform(0, 1e7, 400))
    times |= {f"noise-{number}": random.uniform(0, 1e7, 500) for number in range(10)}
    log = pd.concat(pd.DataFrame({"time": at, "entity": "p", "event": event}) for event, at in times.items())
    paths = forewarn.mine_signatures(log, "T")["path"].tolist()
    assert all(path[0] == "A" for path in paths)
    assert ["A", "B", "T"] in paths or ["A", "T"] in paths
