"""Fuzzy supports, pruning, least squares and the table of regressors, each straight from its definition."""

import math
from itertools import combinations
from statistics import fmean

import numpy as np

from tests.reference.signals import latest, samples_of


def frequent_itemsets(items, owners, outcomes, support, largest, conjunction):
    both, found = math.prod if conjunction == "product" else min, {}
    for size in range(largest + 1):
        for itemset in combinations(range(len(items)), size):
            supports = [
                fmean(both(row) for row in zip(outcome, *(items[item] for item in itemset), strict=True))
                for outcome in ([1] * len(items[0]), *outcomes)
            ]
            if not size or (len({owners[item] for item in itemset}) == size and max(supports[1:]) >= support):
                found[itemset] = supports
    return found


def table_rows(rows, output, regressors, deepest, gap):
    """The (second, output, regressors) of one entity's complete samples. Rows are (second, {reading: value})."""
    samples, found = samples_of(rows, output), []
    series = {name: samples_of(rows, name) for name, _ in regressors}
    for place, (second, value) in list(enumerate(samples))[deepest:]:
        values = [latest(series[name], samples[place - lag][0]) for name, lag in regressors]
        is_unbroken = all(samples[place - lag][0] - samples[place - lag - 1][0] <= gap for lag in range(deepest))
        found += [[second, value, *values]] * (is_unbroken and not np.isnan(values).any())
    return found


def residuals(terms, target, fitted=slice(None)):
    return target - np.linalg.lstsq(terms.T[fitted], target[fitted])[0] @ terms


def forward_selection(terms, target, steps):
    chosen = [0]
    for _ in range(steps):
        others = [term for term in range(len(terms)) if term not in chosen]
        chosen.append(min(others, key=lambda term: np.sum(residuals(terms[[*chosen, term]], target) ** 2)))
    return chosen


def free_run_error(predict, table, structure):
    predicted = {}
    for sample, row in zip(table.sample.tolist(), table.values[:, structure], strict=True):
        for place, lag in table.own_lags(structure).items():
            if all(sample - back in predicted for back in range(1, lag + 1)):
                row[place] = predicted[sample - lag]
        predicted[sample] = predict(row)
    return math.sqrt(fmean((table.target - list(predicted.values())) ** 2))
