"""The verbs that learn from labelled entities or runs."""

import logging
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from forewarn.api.inputs import Data, known_event, read, split_options
from forewarn.errors import InputError, listed, quoted, suggestion
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.sequences.cases import Cases, cut_runs
from forewarn.sequences.classifier import Score, train
from forewarn.sequences.labels import Labels, read_labels

_log = logging.getLogger(__name__)


def classify(
    data: Data,
    labels: Labels | None = None,
    *,
    ends: Mapping[str, str] | None = None,
    method: Literal["sequences"] = "sequences",
    score: Score = "weighted",
    **options: Any,
) -> pd.DataFrame:
    """A row for each entity that `labels` leaves out: its label, and the sequences in it that count most for that.

    `ends` maps the events that end a run to its label. With it in place of `labels`, finished runs are the examples,
    and each unfinished run gets a row. `options` name columns, or constrain the sequences as in mining.

    >>> log = pd.DataFrame({"time": [0, 1] * 3, "entity": list("aabbcc"), "event": list("XYYXXY")})
    >>> classify(log, {"a": "good", "b": "bad"})
      entity label sequences
    0      c  good   [X > Y]
    """
    for name, given, known in (("method", method, ("sequences",)), ("score", score, get_args(Score))):
        if given not in known:
            raise InputError(f"There is no {name} {quoted(given)}. {suggestion(str(given), known)}")
    if (labels is None) == (not ends):
        raise InputError("Give either the labels of entities (--labels) or the events that end a run (--end).")
    log, mining = _read(data, options)
    if labels is None:
        examples, names, _, others = cut_runs(Cases.of(log), _known_ends(log, ends or {}, mining))
        if not names:
            raise InputError("No run ends with just one label, so there is nothing to learn from.")
    else:
        examples, names, others = _split(Cases.of(log), read_labels(labels))
    verdicts = train(examples, names, score, mining).classify(others)
    rows = [
        (entity, verdict.label, list(map(str, verdict.reasons)))
        for entity, verdict in zip(others.entities, verdicts, strict=True)
    ]
    return pd.DataFrame(rows, columns=["entity", "label", "sequences"])


def watch_runs(data: Data, ends: Mapping[str, str], label: str, **options: Any) -> Model:
    """A model that raises an alert when a run looks as if it will end with `label`. `ends` and `options` are as above.

    The description says how it did on held-out runs, or why it has no pattern.
    """
    from forewarn.sequences.watching import watch  # SciPy's optimiser is slow to import.

    log, mining = _read(data, options)
    ends, label = _known_ends(log, ends, mining), str(label)
    if label not in ends.values():
        raise InputError(f"No end has the label {quoted(label)}. {suggestion(label, sorted(set(ends.values())))}")
    base = Model.parse({"timezone": options.get("timezone")})
    return watch(cut_runs(Cases.of(log), ends), ends, label, base, mining)


def _read(data: Data, options: Mapping[str, Any]) -> tuple[Batch, dict[str, Any]]:
    """The log, and the options that are not about columns."""
    columns, mining = split_options(options)
    log = read(data, columns, Model())
    for key in ("contains", "excludes"):
        given = mining.get(key) or ()
        mining[key] = [known_event(log, event, Model()) for event in ([given] if isinstance(given, str) else given)]
    return log, mining


def _known_ends(log: Batch, ends: Mapping[str, str], mining: Mapping[str, Any]) -> dict[str, str]:
    known = {known_event(log, event, Model()): str(label) for event, label in ends.items()}
    if len(set(known.values())) < 2:
        raise InputError(
            "Runs need ends with at least two labels, such as --end batch.good=good --end batch.scrap=bad."
        )
    if clash := sorted(known.keys() & mining["contains"]):
        raise InputError(f"{quoted(clash[0])} ends a run, so no sequence can contain it.")
    return known


def _split(entities: Cases, labels: Mapping[str, str]) -> tuple[Cases, list[str], Cases]:
    """The labelled entities, their labels, and the others."""
    is_labelled = np.array([entity in labels for entity in entities.entities], np.bool_)
    if not is_labelled.any():
        raise InputError(
            f"No labelled entity is in the input. The labels name {listed(labels, 3) or 'none'}, "
            f"and the input has {listed(entities.entities, 3) or 'none'}."
        )
    if absent := sorted(labels.keys() - set(entities.entities)):
        _log.warning(f"Labelled, but not in the input: {listed(absent, 3)}.")
    examples = entities[is_labelled]
    return examples, [labels[entity] for entity in examples.entities], entities[~is_labelled]
