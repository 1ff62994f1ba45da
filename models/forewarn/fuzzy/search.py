"""Choose among structures by their error on time left out, with a charge for every regressor."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from forewarn.arrays import Floats
from forewarn.fuzzy.apriori import subsets
from forewarn.fuzzy.surface import Surface, curves
from forewarn.fuzzy.table import Structure, Table
from forewarn.fuzzy.validation import free_run, standardised

# A regressor must cut the squared error by this share, or by more where luck could do as much.
_CHARGE = 0.03
_LUCK = 8
# Where a fit needs many curved terms, much of its error is its own, and varies by chance between structures.
_CHARGE_A_BEND = 0.003
# Errors well below this share of the output's variance, or of that of its steps, are all as good as none.
_NEGLIGIBLE = 0.01
# An error below this share of the output's variance, 1% of its deviation, is exact for any practical purpose.
_EXACT = 1e-4
# In standard errors: one run in 1,000 for independent samples, which leaves room for those that are not quite.
_SURE = 3.1
_TRIED_AT_ONCE = 3
_FREE_RUN = 30


class Search:
    """Judges by a flexible model or, if not `is_curved`, by a linear one."""

    def __init__(self, table: Table, largest: int, is_curved: bool = True) -> None:
        self._table, self._largest, self._is_curved = table, largest, is_curved
        inputs, self._means, self._spreads = standardised(table.values)
        self._inputs = np.ascontiguousarray(inputs.T)
        self._level, self._scale = float(table.target.mean()), float(table.target.std()) or 1.0
        self._target = (table.target - self._level) / self._scale
        self._curves = curves(self._inputs.astype(np.float32))
        steps = np.diff(self._target)[table.follows[1:]]
        self._floor = _NEGLIGIBLE * min(1, float(steps @ steps) / len(steps) if steps.any() else 1)
        self._charge = max(_CHARGE, (_LUCK + 2 * math.log(len(self._inputs))) / len(table))
        self._surfaces: dict[Structure, Surface] = {}

    def ranked(self, proposals: Iterable[Structure]) -> list[Structure]:
        """Improve on the best proposal, and on no structure at all. Return those tried that beat none, best first."""
        for start in (min(proposals, key=self._cost, default=()), ()):
            self._descend(start)
        first = self._without_noise_filters(min(self._surfaces, key=self._cost))
        useful = sorted((each for each in self._surfaces if self._cost(each) < self._cost(())), key=self._cost)
        return sorted(useful, key=lambda each: each != first)

    def is_exact(self, structure: Structure) -> bool:
        return self._surface(structure).error < _EXACT

    def promising(self, structure: Structure, count: int) -> list[int]:
        """The other columns that best explain what a structure leaves, alone or times one of its own."""
        surface = self._surface(structure)
        basis, residuals = surface.basis.astype(np.float32), surface.residuals.astype(np.float32)
        sizes = np.einsum("ijk,ijk->ij", self._curves, self._curves)
        unexplained = sizes - ((self._curves @ basis.T) ** 2).sum(axis=2)
        gains = ((self._curves @ residuals) ** 2 / (np.abs(unexplained) + 1e-5 * sizes + 1e-9)).max(axis=0)
        partners = self._curves[:, list(structure)].reshape(-1, len(residuals))
        for shape in self._curves[:2]:
            gains = np.maximum(gains, _product_gains(shape, partners, residuals).max(axis=1, initial=0))
        # Single precision cannot tell a near copy of a regressor from the regressor, and a slow plant has many.
        new = len(residuals) - ((self._inputs @ surface.basis.T) ** 2).sum(axis=1)
        gains = np.maximum(gains, (self._inputs @ surface.residuals) ** 2 / (np.abs(new) + 1e-6))
        return [column for column in np.argsort(-gains, kind="stable").tolist() if column not in structure][:count]

    def holds_on(self, later: Table, structure: Structure) -> bool:
        """Whether predictions follow the output, beyond chance, on time that had no part in the search."""
        pair = np.array([self._predict(structure, later.values[:, structure]), later.target])
        if not later.own_lags(structure) and later.follows.sum() > len(later) / 2:
            # Unrelated readings that drift look related, so compare only what is new in each sample.
            pair -= pair.mean(axis=1, keepdims=True)
            now, before = pair[:, later.follows], pair[:, np.flatnonzero(later.follows) - 1]
            pair = now - before * (now[1] @ before[1]) / (before[1] @ before[1] or 1)
        ranks = [np.searchsorted(np.sort(row), row) + np.searchsorted(np.sort(row), row, "right") for row in pair]
        return all(map(np.ptp, ranks)) and bool(np.corrcoef(ranks)[0, 1] * math.sqrt(pair.shape[1]) > _SURE)

    def _descend(self, current: Structure) -> None:
        while True:
            for moves in (self._additions_and_removals, self._swaps, self._pairs):
                allowed = (each for each in moves(current) if len(each) <= self._largest)
                if (best := min([current, *allowed], key=self._cost)) != current:
                    current = best
                    break
            else:
                return

    def _additions_and_removals(self, structure: Structure) -> list[Structure]:
        return [_joined(structure, each) for each in self.promising(structure, _TRIED_AT_ONCE)] + subsets(structure)

    def _swaps(self, structure: Structure) -> list[Structure]:
        return [_joined(rest, each) for rest in subsets(structure) for each in self.promising(rest, 2)]

    def _pairs(self, structure: Structure) -> list[Structure]:
        """Two regressors that act only together, which neither shows alone."""
        gains = _product_gains(self._curves[0], self._curves[0], self._surface(structure).residuals.astype(np.float32))
        return [_joined(structure, *divmod(int(gains.argmax()), len(gains)))]

    def _without_noise_filters(self, best: Structure) -> Structure:
        """Further lags can help just by averaging a sensor's noise. Then fewer do as well with no measured output."""
        current = best
        while len(current) > 2:
            current = min(subsets(current), key=self._cost)
            if self._table.own_lags(current) and self._free_error(current) < self._surface(best).error:
                best = current
        return best

    def _free_error(self, structure: Structure) -> float:
        errors = free_run(lambda rows: self._predict(structure, rows), self._table, structure, _FREE_RUN)
        return float((errors / self._scale) ** 2)

    def _predict(self, structure: Structure, rows: Floats) -> Floats:
        inputs = (rows - self._means[list(structure)]) / self._spreads[list(structure)]
        return self._surface(structure).predict(inputs.T) * self._scale + self._level

    def _cost(self, structure: Structure) -> float:
        surface = self._surface(structure)
        charge = self._charge + _CHARGE_A_BEND * surface.bends
        return math.log(surface.typical_error + self._floor) + charge * len(structure)

    def _surface(self, structure: Structure) -> Surface:
        if structure not in self._surfaces:
            # Where the output wanders, a curve that entered by luck can be far off in a stretch that is left out.
            inputs, kinds = self._inputs[list(structure)], sorted({False, self._is_curved})
            fits = (Surface(inputs, self._target, self._table.time, is_curved) for is_curved in kinds)
            self._surfaces[structure] = min(fits, key=lambda fit: fit.typical_error)
        return self._surfaces[structure]


def _product_gains(these: Floats, those: Floats, residuals: NDArray[np.floating]) -> Floats:
    """How much squared error the product of each of these with each of those would remove."""
    gains: Floats = (these @ (those * residuals).T) ** 2 / (these**2 @ (those**2).T + 1e-9)
    return gains


def _joined(structure: Structure, *columns: int) -> Structure:
    return tuple(sorted({*structure, *columns}))
