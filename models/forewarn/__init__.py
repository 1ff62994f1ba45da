"""Learn which timed patterns of alarms come before a failure, and recognise them."""

from importlib import import_module
from typing import TYPE_CHECKING

from forewarn.errors import InputError

if TYPE_CHECKING:
    from forewarn.api import backtest, explain, learn, mine_relations, mine_signatures, replay
    from forewarn.patterns.model import Model

__all__ = ["InputError", "Model", "backtest", "explain", "learn", "mine_relations", "mine_signatures", "replay"]


def __getattr__(name: str) -> object:
    # The verbs bring in Numba, Arrow and pandas, which `forewarn --help` cannot afford.
    if name in __all__:
        return getattr(import_module("forewarn.api"), name)
    raise AttributeError(f"module 'forewarn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
