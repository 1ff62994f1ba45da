"""A short form of benchmarks/endurance.py, on sizes alone."""

import gc
import json
import sys
from types import FunctionType, ModuleType

import numpy as np
import pytest

from benchmarks.endurance import LATENESS, MAX_AHEAD, SIGNALS, busy_model, feed, polls
from forewarnd.shard import Shard

MODEL = busy_model(0, 10, signals=SIGNALS, sequences={"window": "1m", "step": "1m"}, forget="5m")


def reachable(root):
    """By id: every object that it keeps alive, and the memory behind every view."""
    found, unvisited = {}, [root]
    while unvisited:
        if id(each := unvisited.pop()) not in found and not isinstance(each, type | ModuleType | FunctionType):
            found[id(each)] = each
            unvisited += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return found


@pytest.fixture
def shard():
    feed(shard := Shard(MODEL, LATENESS, MAX_AHEAD), polls(0, 5_000, 100, 20_000, 1_000), 5)
    return shard


def test_a_shard_stops_growing_while_entities_and_alerts_come_and_go():
    # With few names, every pair of them has its count early on.
    shard, stream, sizes = Shard(MODEL, LATENESS, MAX_AHEAD), polls(0, 100, 50, 2_000, 20_000, events=30), []
    for _ in range(16):
        feed(shard, stream, 25)
        held = reachable(shard)
        sizes.append((len(held), sum(map(sys.getsizeof, held.values()))))
    assert shard.alerts.total() > 10_000
    assert (np.max(sizes[10:], axis=0) < 1.15 * np.max(sizes[4:8], axis=0)).all()


def test_a_state_shares_nothing_mutable_with_the_shard_that_gave_it_or_took_it(shard):
    state = shard.state()
    mutable = {key for key, each in reachable(state).items() if isinstance(each, np.ndarray | list | dict | set)}
    assert mutable.isdisjoint(reachable(shard))
    assert mutable.isdisjoint(reachable(Shard(MODEL, LATENESS, MAX_AHEAD, state)))


def test_what_grows_with_the_entities_is_saved_as_arrays(shard):
    assert shard.ordering.behind
    assert "entity-" not in json.dumps(shard.state(), default=id)
    assert Shard(MODEL, LATENESS, MAX_AHEAD, shard.state()).ordering.behind == shard.ordering.behind
