"""The paper's two checks of a structure, an ARX model and a small network, one step ahead and in free run."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Floats
from forewarn.fuzzy.table import Structure, Table, places_in_stretches

_UNITS = 8
_ITERATIONS = 200
_NETWORK_ROWS = 3_000


class Fit(NamedTuple):
    """In raw units: a linear part, plus `unit_weights` × tanh(`biases` + the regressors times `inner`)."""

    constant: float
    weights: Floats
    inner: Floats
    biases: Floats
    unit_weights: Floats

    def predict(self, rows: Floats) -> Floats:
        return self.constant + rows @ self.weights + np.tanh(self.biases + rows @ self.inner) @ self.unit_weights


class Check(NamedTuple):
    """A fit to earlier time, and its root mean square errors on later time."""

    fit: Fit
    one_step: float
    free_run: float


def validate(earlier: Table, later: Table, structure: Structure) -> tuple[Check, Check]:
    """The ARX model, then the network."""

    def check(fit: Fit) -> Check:
        one_step = root_mean_square(later.target - fit.predict(later.values[:, structure]))
        return Check(fit, one_step, free_run(fit.predict, later, structure, len(later)))

    linear, few = _fit_linear(earlier.values[:, structure], earlier.target), earlier.thinned(_NETWORK_ROWS)
    return check(linear), check(_with_network(linear, few.values[:, structure], few.target))


def free_run(predict: Callable[[Floats], Floats], table: Table, structure: Structure, longest: int) -> float:
    """The error when predictions stand in for the output's past, or NaN if they run away.

    A run starts from measured values, after a break in the samples or after `longest` of them.
    """
    rows, own_lags, predicted = table.values[:, structure], table.own_lags(structure), np.empty(len(table))
    steps = places_in_stretches(~table.follows) % (longest if own_lags else 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for step, now in enumerate(np.split(np.argsort(steps), np.cumsum(np.bincount(steps))[:-1])):
            for place, lag in own_lags.items():
                if lag <= step:
                    rows[now, place] = predicted[now - lag]
            predicted[now] = predict(rows[now])
        error = root_mean_square(table.target - predicted)
    return error if error <= 1e6 * np.abs(table.target).max() else np.nan


def root_mean_square(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """With the means and spreads of the columns. A constant one becomes 0."""
    means, spreads = values.mean(axis=0), values.std(axis=0)
    spreads[(spreads == 0) | (np.ptp(values, axis=0) == 0)] = np.inf
    return (values - means) / spreads, means, spreads


def _fit_linear(rows: Floats, target: Floats) -> Fit:
    inputs, means, spreads = standardised(rows)
    weights = np.linalg.lstsq(inputs, target - target.mean())[0] / spreads
    return Fit(float(target.mean() - means @ weights), weights, np.empty((len(weights), 0)), np.empty(0), np.empty(0))


def _with_network(linear: Fit, rows: Floats, target: Floats) -> Fit:
    """The network learns what the linear part leaves, so that outside the data it falls back on that."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    (inputs, means, spreads), left = standardised(rows), target - linear.predict(rows)
    scale, units = float(left.std()) or 1, int(np.clip(len(rows) // (10 * (rows.shape[1] + 2)), 1, _UNITS))
    network = MLPRegressor(
        hidden_layer_sizes=(units,), activation="tanh", solver="lbfgs", alpha=0.1, max_iter=_ITERATIONS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(inputs, left / scale)
    inner, (biases, offset) = network.coefs_[0] / spreads[:, None], network.intercepts_
    constant = linear.constant + scale * float(offset[0])
    return Fit(constant, linear.weights, inner, biases - means @ inner, scale * network.coefs_[1][:, 0])
