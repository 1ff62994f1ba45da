"""Several models as one, and a model's patterns apart."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from forewarn.patterns.language import Pattern
from forewarn.patterns.model import CIRCUMSTANCES, Model, Wish
from forewarn.patterns.wording import distinct_name

_SPANS = "horizon", "lead", "quiet"


def combine(first: Model, others: Iterable[Model]) -> Model:
    """`first` gives the settings, and wins where two define a target or a signal. A taken name gets a number."""
    content = first.to_plain()
    groups, events = {name: list(members) for name, members in first.groups.items()}, set(first.signal_of)
    targets = {target.event: target.to_plain() for target in first.targets}
    patterns: dict[str, dict[str, Any]] = {pattern.name: pattern.to_plain() for pattern in first.patterns}
    signals, longest, titles = list(first.signals), first.forget_after, first.titles
    for model in others:
        for name, members in model.groups.items():
            groups[name] = list(dict.fromkeys((*groups.get(name, ()), *members)))
        targets = {target.event: target.to_plain() for target in model.targets} | targets
        signals += [signal for signal in model.signals if events.isdisjoint(signal.events)]
        events.update(model.signal_of)
        titles = model.titles | titles
        for pattern in model.patterns:
            name = distinct_name(pattern.name, patterns)
            patterns[name] = pattern.to_plain() | {"name": name}
        longest = max(longest, model.longest_span)
    if longest > first.forget_after:
        content.pop("forget", None)
    content |= {"groups": groups, "targets": list(targets.values()), "patterns": list(patterns.values())}
    content["titles"] = titles
    return Model.parse(content | {"signals": [signal.to_plain() for signal in signals]})


def with_maintenance(model: Model, suspend: object, ignore: str | Sequence[str]) -> Model:
    """With these as well as its own."""
    if not (suspend or ignore):
        return model
    more = Model.parse({"timezone": model.timezone, "suspend": suspend, "ignore": ignore})
    both = {"suspend": (*model.suspend, *more.suspend), "ignore": tuple(dict.fromkeys((*model.ignore, *more.ignore)))}
    return Model.parse(model.to_plain() | both)


def only(model: Model, is_kept: Callable[[Pattern], bool]) -> Model:
    """With those of its patterns, and without the signals that only the others use."""
    kept = [pattern for pattern in model.patterns if is_kept(pattern)]
    used, was_used = ({name for each in some for name in each.events} for some in (kept, model.patterns))
    signals = [each for each in model.signals if used.intersection(each.events) or was_used.isdisjoint(each.events)]
    plain = {"patterns": [each.to_plain() for each in kept], "signals": [each.to_plain() for each in signals]}
    return Model.parse(model.to_plain() | plain)


def still_wanted(learned: Model, wishes: Sequence[Wish], given: Model) -> Model:
    """Without what was learned for a target that has gone, or whose horizon, lead or quiet time has changed since."""
    targets = []
    for wish in wishes:
        own, written = (model.all_targets.get(wish.event) for model in (learned, given))
        if own and all(getattr(own, span) == getattr(wish.settled(written, own.horizon), span) for span in _SPANS):
            settled = wish.settled(written, own.horizon)
            targets.append(own.model_copy(update={key: getattr(settled, key) for key in CIRCUMSTANCES}))
    events = [target.event for target in targets]
    kept = only(learned, lambda pattern: bool(pattern.predicts and pattern.predicts.event in events))
    return Model.parse(kept.to_plain() | {"targets": [target.to_plain() for target in targets]})
