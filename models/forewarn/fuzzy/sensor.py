"""A structure as a model that runs live: a soft sensor, and a pattern that alerts while the reading is off it."""

from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np

from forewarn.durations import format_duration
from forewarn.fuzzy.miner import Finding
from forewarn.fuzzy.table import Table
from forewarn.signals.language import Signal

# The network is harder to read and to trust, so its error must be at most this share of the linear model's.
_CLEARLY_BETTER = 0.8


def soft_sensor(table: Table, finding: Finding) -> dict[str, Any]:
    """The sections of a model file."""
    is_linear = finding.network.one_step >= _CLEARLY_BETTER * finding.arx.one_step - 1e-6 * table.target.std()
    (fit, error, _), (_, later) = finding.arx if is_linear else finding.network, table.split()
    regressors = [table.regressors[column] for column in finding.structure]
    residuals = np.abs(later.target - fit.predict(later.values[:, finding.structure]))
    # Six deviations do for normal errors, the quantile for heavy tails, and the last for an exact fit.
    reach = max(6 * error, 2 * np.quantile(residuals, 0.999), 1e-4 * table.target.std())
    beyond = float(Context(2, ROUND_CEILING).create_decimal(float(reach)))
    units = zip(fit.inner.T.tolist(), fit.biases.tolist(), fit.unit_weights.tolist(), strict=True)
    terms = zip(regressors, fit.weights.tolist(), strict=True)
    predicted = {
        "constant": fit.constant,
        "terms": [each._asdict() | {"weight": weight} for each, weight in terms],
        "units": [{"weights": weights, "bias": bias, "weight": weight} for weights, bias, weight in units],
        "gap": format_duration(table.gap) if any(each.lag for each in regressors) else None,
    }
    signal = {"reading": table.output, "predicted": predicted, "beyond": beyond, "deadband": beyond / 2}
    cleared, raised = Signal.parse(signal).events
    return {
        "description": f"Predicts {table.output} from {', '.join(map(str, regressors))} by a "
        f"{'linear model' if is_linear else 'network'}, with an RMSE of {error:.3g} on later time.",
        "signals": [signal],
        "patterns": [{"name": f"{table.output} off its prediction", "steps": {"a": raised}, "until": cleared}],
    }
