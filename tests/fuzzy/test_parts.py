import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn.durations import SECOND
from forewarn.fuzzy.apriori import frequent_itemsets
from forewarn.fuzzy.partitions import partition
from forewarn.fuzzy.rules import Rule, mine_rules, pruned, ranked_structures
from forewarn.fuzzy.settings import StructureMining
from forewarn.fuzzy.surface import left_out_residuals, select_terms
from forewarn.fuzzy.table import Regressor, Table, build_table
from forewarn.fuzzy.validation import free_run
from forewarn.observations.batch import NO_EVENT, Batch
from tests.reference import fuzzy as reference

rngs = st.integers(0, 2**32).map(np.random.default_rng)


def table_of(values, target, regressors, sample=None):
    rows = np.arange(len(target))
    return Table(
        "y", [Regressor(*each) for each in regressors], 0, values, target, rows, rows if sample is None else sample
    )


@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=1, max_size=40), st.integers(2, 5))
def test_memberships_add_up_to_one_and_each_centre_is_wholly_in_its_set(values, sets):
    found = partition(np.array(values), sets)
    memberships = found.memberships(np.array(values))
    assert memberships.min() >= 0
    assert memberships.sum(axis=0) == pytest.approx(1)
    assert (found.memberships(found.centres) == np.eye(len(found.words))).all()


def test_centres_find_clusters_of_unequal_size():
    values = np.repeat([0, 5, 20], [500, 300, 200]) + np.random.default_rng(0).normal(0, 0.3, 1000)
    assert partition(values, 3).centres == pytest.approx([0, 5, 20], abs=0.1)


@given(rngs, st.sampled_from([0.013, 0.11, 0.31]), st.integers(1, 4), st.sampled_from(["product", "minimum"]))
def test_apriori_equals_trying_every_itemset(rng, support, largest, conjunction):
    memberships = rng.integers(0, 5, (9, 6)) / 4
    arguments = memberships[:7], np.sort(rng.integers(0, 4, 7)), memberships[7:], support, largest, conjunction
    found, expected = frequent_itemsets(*arguments), reference.frequent_itemsets(*arguments)
    assert {itemset: pytest.approx(supports.tolist()) for itemset, supports in found.items()} == expected


def test_pruning_keeps_conditions_that_matter_only_together_and_drops_needless_ones():
    values = np.array([[a, b, c] for a in (0.0, 1.0) for b in (0.0, 1.0) for c in (0.0, 1.0)] * 50)
    table = table_of(values, 1.0 * (values[:, 0] != values[:, 1]), [("a", 1), ("b", 2), ("c", 1)])
    rules = mine_rules(table, (0, 1, 2), StructureMining(confidence=0.9))
    kept = pruned(rules, StructureMining())
    assert (len(rules), len(kept)) == (12, 4)
    assert Rule((0, 1), "if a(k-1) is low and b(k-2) is high, then y(k) is high", 0.25, 1, 2, True) in kept


def test_the_papers_two_rankings():
    rules = [Rule(structure, "", 0.1, 1, lift, True) for structure, lift in (((0,), 2), ((0,), 3), ((1, 2), 4))]
    assert ranked_structures(rules, "correlation") == [(1, 2), (0,)]
    assert ranked_structures(rules, "rules") == [(0,), (1, 2)]


@given(rngs)
def test_terms_are_selected_and_left_out_as_by_refitting(rng):
    terms = rng.normal(size=(10, 100)) + rng.normal(size=100)
    target = rng.uniform(1, 2, 4) @ terms[:4] + rng.normal(size=100)
    chosen, basis = select_terms(terms, target, 1)
    assert len(chosen) > 1
    assert chosen == reference.forward_selection(terms, target, len(chosen) - 1)
    time = rng.permutation(100)
    found = left_out_residuals(basis, reference.residuals(terms[chosen], target), time)
    for fold in time // 20 == np.arange(5)[:, None]:
        assert found[fold] == pytest.approx(reference.residuals(terms[chosen], target, ~fold)[fold], abs=1e-4)


@given(rngs)
def test_a_free_run_feeds_back_predictions_until_a_break(rng):
    sample, weights = np.cumsum(1 + (rng.random(40) < 0.15)), rng.uniform(-0.5, 0.5, 3)
    table = table_of(rng.normal(size=(40, 3)), rng.normal(size=40), [("u", 1), ("y", 1), ("y", 3)], sample)
    arguments = (lambda rows: rows @ weights), table, (0, 1, 2)
    assert free_run(*arguments, 40) == pytest.approx(reference.free_run_error(*arguments))


@settings(max_examples=25)
@given(rngs, st.sampled_from([range(1), range(3), range(1, 4)]))
def test_the_table_follows_the_soft_sensors_rule(rng, lags):
    time, entity = rng.integers(0, 200, 400), rng.integers(0, 2, 400)
    readings = {name: np.where(rng.random(400) < 0.3, np.nan, rng.normal(size=400)) for name in "yuv"}
    log = Batch(time * SECOND, entity, np.full(400, NO_EVENT), ["b", "a"], [], readings)
    table, expected = build_table(log, "y", lags, 5 * SECOND), []
    for code in (1, 0):
        rows = [(time[row], {name: readings[name][row] for name in "yuv"}) for row in np.flatnonzero(entity == code)]
        expected += reference.table_rows(rows, "y", table.regressors, lags[-1], 5)
    assert np.column_stack([table.time / SECOND, table.target, table.values]) == pytest.approx(np.array(expected))
