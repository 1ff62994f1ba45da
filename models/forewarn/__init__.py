"""Learn which timed patterns of alarms come before a failure, and recognise them."""

from importlib import import_module
from typing import TYPE_CHECKING

from forewarn.errors import InputError

if TYPE_CHECKING:
    from forewarn.api.classifying import classify, watch_runs
    from forewarn.api.mining import mine_relations, mine_sequences, mine_signatures
    from forewarn.api.warning import backtest, explain, learn, replay
    from forewarn.patterns.model import Model

__all__ = [
    "InputError",
    "Model",
    "backtest",
    "classify",
    "explain",
    "learn",
    "mine_relations",
    "mine_sequences",
    "mine_signatures",
    "replay",
    "watch_runs",
]


def __getattr__(name: str) -> object:
    # The verbs bring in Numba, Arrow and pandas, which `forewarn --help` cannot afford.
    if name not in __all__:
        raise AttributeError(f"module 'forewarn' has no attribute {name!r}")
    homes = {"Model": "patterns.model", "mine": "api.mining", "classify": "api.classifying", "watch": "api.classifying"}
    return getattr(import_module(f"forewarn.{homes.get(name.partition('_')[0], 'api.warning')}"), name)


def __dir__() -> list[str]:
    return __all__
