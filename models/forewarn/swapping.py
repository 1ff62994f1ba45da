"""Change an engine's model without losing anything, and give what is new in it the past that it needs.

The past is replayed in an *understudy*: a second engine under the new model, whose alerts nobody sees.
"""

from collections.abc import Iterable, Mapping

from forewarn.durations import DAY
from forewarn.engine import Engine
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model

_SMOOTHING_TO_SETTLE = 10


def look_back_of(model: Model) -> int:
    """How much of the past its patterns and signals can depend on."""
    is_unbounded = any(
        pattern.scope == "run" or any(need.since and need.since not in model.signal_of for need in pattern.require)
        for pattern in model.patterns
    )
    settling = (max(_SMOOTHING_TO_SETTLE * signal.smooth, 2 * (signal.stuck or 0), DAY) for signal in model.signals)
    suspended = (model.forget_after if each.at_most is None else each.at_most for each in model.suspend if each.source)
    return max((model.forget_after if is_unbounded else model.longest_span, *settling)) + max(suspended, default=0) + 1


def understudy(model: Model, past: Iterable[Batch], since: int, now: int) -> Engine:
    """`past` comes in time order, and holds every observation from `since` on. What is later than `now` waits."""
    engine = Engine(model, with_statistics=False)
    for batch in filter(len, past):
        engine.accept(batch)
        engine.advance(min(int(batch.time.max()) - 1, now))
    engine.entities.first_observation = min(engine.entities.first_observation, since)
    engine.advance(now)
    return engine


def swapped(
    engine: Engine, rehearsed: Engine, since_then: Iterable[Batch] = (), behind: Mapping[str, int] | None = None
) -> Engine:
    """An engine under the understudy's model. `since_then` is what the old one has had and the understudy not."""
    rehearsed.note_gap(engine.entities.gap_until)
    for batch in since_then:
        rehearsed.accept(batch)
    rehearsed.advance(engine.now, behind)
    # One that was restored under this model knows what it lacks, and would forget that in another restore.
    if engine.plan.model is not rehearsed.plan.model:
        engine = Engine.restore(rehearsed.plan.model, engine.state(), engine.with_statistics)
    engine.adopt(rehearsed)
    return engine
