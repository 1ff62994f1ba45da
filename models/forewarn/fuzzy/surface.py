"""A quick, flexible model to judge a structure by: least squares on those of many curved terms that earn a place.

A linear model would miss a regressor that acts only through its square or a product, and would take in needless ones
to make up for its own stiffness. A network is too slow, and too uneven, to compare dozens of structures.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular

from forewarn.arrays import Floats, Ints

_KNOTS = np.array([0.005, 0.02, 0.06, 0.13, 0.22, 0.31, 0.4, 0.5, 0.6, 0.69, 0.78, 0.87, 0.94, 0.98, 0.995])
_CENTRES = 40
_MOST_TERMS = 80
_FOLDS = 5
# A term must explain this many times what a random one does.
_ENTRY = 8


class Surface:
    """Takes a standardised row for each regressor.

    `bends` counts its curved terms. `error` is the mean square on stretches of time left out in turn.
    `typical_error` is the same for normal errors, but comes from their sizes, so that a few far ones, which any
    regressor can be bent to fit, count for less.
    """

    def __init__(self, inputs: Floats, target: Floats, time: Ints, is_curved: bool) -> None:
        self._is_curved = is_curved
        self._direction = np.linalg.lstsq(inputs.T, target)[0]
        self._direction /= (self._direction @ inputs).std() or 1
        self._knots = np.sort(self._axes(inputs), axis=1)[:, (_KNOTS * len(target)).astype(int)]
        self._centres = inputs[:, :: -(-len(target) // _CENTRES)]
        terms = self._terms(inputs)
        self._chosen, self.basis = select_terms(terms, target, 1 + len(inputs))
        along = self.basis @ target
        self._weights = solve_triangular(self.basis @ terms[self._chosen].T, along)
        self.residuals: Floats = target - along @ self.basis
        left_out = left_out_residuals(self.basis, self.residuals, time) ** 2
        # A curve goes far wrong on the odd value beyond all others, which says little about the structure.
        left_out = np.minimum(left_out, self.residuals**2 + 25 * self.residuals.var())
        # The terms were chosen on all of the time, which flatters each by about what it takes to enter.
        self.bends = sum(term > len(inputs) for term in self._chosen)
        flattery = np.exp(_ENTRY * self.bends / len(target))
        self.error = float(flattery * left_out.mean())
        self.typical_error = float(flattery * np.pi / 2 * np.sqrt(left_out).mean() ** 2)

    def predict(self, inputs: Floats) -> Floats:
        prediction: Floats = self._weights @ self._terms(inputs)[self._chosen]
        return prediction

    def _axes(self, inputs: Floats) -> Floats:
        # The linear prediction is an axis too, for a sum that saturates as a whole.
        return np.vstack([inputs, self._direction @ inputs]) if len(inputs) > 1 else inputs

    def _terms(self, inputs: Floats) -> Floats:
        """The constant and the linear terms come first."""
        terms = [np.ones((1, inputs.shape[1])), inputs]
        if not (self._is_curved and len(inputs)):
            return np.concatenate(terms)
        for axis, knots in zip(self._axes(inputs), self._knots, strict=True):
            offsets = (axis - knots[:, None]) / (1.5 * np.gradient(knots)[:, None] + 1e-3)
            terms += [np.array([axis**2, axis**2 * axis]), np.maximum(offsets, 0), 1 / (1 + offsets**2)]
        shapes = [curves(each) for each in inputs]
        terms += [(one[:, None] * other).reshape(-1, inputs.shape[1]) for one, other in combinations(shapes, 2)]
        terms += [curves(one * other / 2)[2:] for one, other in combinations(inputs, 2)]
        terms += [(one * other * third)[None] for one, other, third in combinations(inputs, 3)]
        distances = (self._centres[:, :, None] - inputs[:, None]) ** 2
        terms += [1 / (1 + one + other) for one, other in combinations(distances, 2)]
        terms += [1 / (1 + distances.mean(axis=0))] * (len(inputs) > 2)
        return np.concatenate(terms)


def curves(values: Floats) -> Floats:
    """A few shapes of standardised values: odd and even, each both unbounded and bounded."""
    return np.array([values, values**2, np.tanh(2 * values), np.exp(-(values**2))])


def select_terms(terms: Floats, target: Floats, forced: int) -> tuple[list[int], Floats]:
    """Orthogonal least squares: take the first `forced` terms, then the most useful one while it earns its place.

    Returns the terms taken, and orthonormal rows that span them in that order.
    """
    basis = np.empty((forced + min(_MOST_TERMS, len(target) // 10), len(target)))
    chosen: list[int] = []
    sizes, along, left = np.einsum("ij,ij->i", terms, terms), terms @ target, float(target @ target)
    negligible = 1e-9 * sizes
    for step in range(len(basis)):
        gains = np.divide(along**2, sizes, out=np.full(len(terms), -1.0), where=sizes > negligible)
        best = step if step < forced else int(gains.argmax())
        if step >= forced and gains[best] < _ENTRY * max(left / len(target), 1e-8):
            break
        if gains[best] >= 0:
            known = basis[: len(chosen)]
            new = terms[best] - known @ terms[best] @ known
            basis[len(chosen)] = new = new / np.linalg.norm(new)
            overlaps, share = terms @ new, float(new @ target)
            sizes, along, left = sizes - overlaps**2, along - overlaps * share, left - share**2
            chosen.append(best)
    return chosen, basis[: len(chosen)]


def left_out_residuals(basis: Floats, residuals: Floats, time: Ints) -> Floats:
    """What each stretch of time would leave if the weights were fitted to the others."""
    found = residuals.copy()
    for rows in np.array_split(np.argsort(time, kind="stable"), _FOLDS):
        part = basis[:, rows]
        # A term that lives in one stretch alone would make this singular.
        others = (1 + 1e-6) * np.eye(len(basis)) - part @ part.T
        found[rows] += np.linalg.solve(others, part @ residuals[rows]) @ part
    return found
