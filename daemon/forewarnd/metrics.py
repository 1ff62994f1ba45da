"""The daemon as Prometheus metrics, read from it at each scrape. Counters start at zero with the process."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from forewarn.durations import NEVER, SECOND
from forewarn.patterns.alerts import STATUSES
from forewarn.sequences.settings import describe
from forewarn.sequences.tree import SUPPORT
from forewarnd.daemon import Daemon
from forewarnd.remining.reminer import OUTCOMES
from forewarnd.sinks.quarantine import REASONS
from forewarnd.steward import TASKS

MOST_ALERTS_LISTED = 1_000
MOST_TRANSITIONS_LISTED = 20

_Samples = float | Mapping[Any, float]  # A value, or values by their labels.


def registry_of(daemon: Daemon) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_DaemonCollector(daemon))
    return registry


class _DaemonCollector(Collector):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def collect(self) -> Iterator[Metric]:
        yield from self._input()
        yield from self._alerts()
        yield from self._scorecards()
        yield from self._learning()
        yield from self._transitions()
        yield from self._sequences()
        yield _gauge("snapshot_timestamp_seconds", "When the last snapshot was written.", self._daemon.saved_at)
        yield _counter("snapshot_failures", "Snapshots that could not be written.", self._daemon.failed_snapshots)

    def _input(self) -> Iterator[Metric]:
        daemon, shard = self._daemon, self._daemon.shard
        quarantined = {(reason,): daemon.quarantine.counts[reason] for reason in REASONS}
        lag = {(partition,): records for partition, records in daemon.source.lag().items()}
        yield _counter("observations", "Observations accepted.", shard.observations)
        yield _counter("quarantined", "Records that could not be used.", quarantined, "reason")
        yield _counter("late", "Observations that came too late to be matched.", daemon.late.counts.total())
        yield _counter("source_gaps", "Times that the saved position was gone from the source.", daemon.source.gaps)
        yield _gauge("source_up", "1 if the source can be read.", not daemon.source.problem)
        yield _gauge("source_lag_records", "Records not read yet.", lag, "partition")
        yield _gauge("waiting_observations", "Observations that the clock has not reached.", len(shard.engine.waiting))
        yield _gauge("entities", "Entities remembered.", len(shard.engine.entities.names))
        if shard.ordering.now > NEVER:
            yield _gauge(
                "clock_timestamp_seconds", "The event time up to which all is decided.", shard.ordering.now / SECOND
            )

    def _alerts(self) -> Iterator[Metric]:
        shard, engine, topic = self._daemon.shard, self._daemon.shard.engine, self._daemon.topic
        matches = {(pattern.name,): shard.matches[pattern.name] for pattern in engine.plan.patterns}
        targets = {None, *engine.plan.model.all_targets, *(target for target, _ in shard.alerts)}
        lines = {(target or "", status): shard.alerts[target, status] for target in targets for status in STATUSES}
        firing = engine.open_alerts()
        listed = {
            (line["entity"], line["target"] or "", line["pattern"]): 1
            for line in firing.newest(MOST_ALERTS_LISTED).alert_lines()
        }
        yield _counter("matches", "Matches.", matches, "pattern")
        yield _counter("searches_exhausted", "Searches that ran out of budget.", int(engine.recogniser.exhausted.sum()))
        yield _counter("alerts", "Alert lines made.", lines, "target", "status")
        yield _gauge("open_alerts", "Alerts firing now.", len(firing.changes))
        yield _gauge(
            "alert_firing",
            f"1 for each of the {MOST_ALERTS_LISTED} newest firing alerts.",
            listed,
            "entity",
            "target",
            "pattern",
        )
        yield _gauge("unsent_alerts", "Alert lines that Kafka has not acknowledged.", len(topic.unsent) if topic else 0)

    def _scorecards(self) -> Iterator[Metric]:
        figures = self._daemon.shard.scorecards.figures(self._daemon.shard.engine.plan.model)
        for kind, counts in (("target", ("hits", "false_alarms", "misses")), ("pattern", ("hits", "false_alarms"))):
            cards = figures[f"{kind}s"]
            for count in counts:
                meaning = f"{count.replace('_', ' ').capitalize()}; kept across restarts."
                yield _counter(f"{kind}_{count}", meaning, {(card[kind],): card[count] for card in cards}, kind)
            leads = {
                (card[kind], name): card[f"lead_{name}_seconds"]
                for card in cards
                for name in ("p10", "median", "p90")
                if card["hits"]
            }
            yield _gauge(f"{kind}_lead_seconds", "The notice that the latest hits gave.", leads, kind, "of")

    def _learning(self) -> Iterator[Metric]:
        steward, reminer = self._daemon.steward, self._daemon.steward.reminer
        failures = {(task,): steward.failures[task] for task in TASKS}
        yield _gauge("model_version", "The learned version that is running, or 0.", steward.models.version)
        yield _counter("model_swaps", "Changes of model without a restart.", steward.swaps)
        yield _counter("upkeep_failures", "Failures of the work beside the loop.", failures, "task")
        if steward.upkeep:
            yield _gauge("history_bytes", "The size of history.", steward.upkeep.size)
            yield _counter("history_damaged_files", "Files of history that were set aside.", steward.upkeep.damaged)
        if reminer:
            drifts = {(kind,): steward.drifts[kind] for kind in ("hits", "transitions")}
            yield _counter("drifts", "Signs that the plant has changed.", drifts, "kind")
            yield _counter(
                "remines", "Runs of re-mining.", {(each,): reminer.outcomes[each] for each in OUTCOMES}, "outcome"
            )
            yield _gauge("remining", "1 while re-mining runs.", bool(reminer.running))
            yield _gauge("remine_timestamp_seconds", "When the last run ended.", reminer.last.get("ended", 0))

    def _transitions(self) -> Iterator[Metric]:
        engine = self._daemon.shard.engine
        counts, names = engine.transitions, engine.events.by_code
        pairs = counts.transitions(engine.now)
        top = np.argsort(-pairs.recent, kind="stable")[: min(MOST_TRANSITIONS_LISTED, np.count_nonzero(pairs.recent))]
        recent = {(names[pairs.source[pair]], names[pairs.follower[pair]]): int(pairs.recent[pair]) for pair in top}
        yield _counter("transitions", "Direct successions counted; kept across restarts.", counts.counted)
        yield _counter("transitions_over_cap", "Direct successions of pairs beyond the cap.", counts.uncounted)
        yield _gauge("transition_pairs", "Pairs of events with a count.", counts.pairs)
        yield _gauge("recent_transitions", "The commonest successions in this hour and the last.", recent, "from", "to")

    def _sequences(self) -> Iterator[Metric]:
        window = self._daemon.shard.engine.derivation.window
        if window is None:
            return
        miner = window.miner
        wanted = window.settings.least_count(miner.sequences)
        threshold = max(wanted, miner.threshold)
        active = {
            (describe(each["pattern"]),): each["support"]
            for each in window.emergences
            if each["last_seen"] >= window.start
        }
        yield _gauge("window_sequences", "Sequences with an event in the window.", miner.sequences)
        yield _gauge(
            "window_seconds",
            "The window's length; shorter than set if it is full.",
            (window.end - window.start) / SECOND,
        )
        yield _gauge(
            "frequent_patterns",
            "Frequent nodes of the PS-tree.",
            int(np.count_nonzero(miner.tree[:, SUPPORT] >= threshold)),
        )
        yield _gauge(
            "support_sequences",
            "The support that makes a pattern frequent.",
            {("wanted",): wanted, ("effective",): threshold},
            "kind",
        )
        yield _counter("emerged_sequences", "Sequences that have emerged; kept across restarts.", window.emerged)
        yield _gauge("emerging_sequence", "The greatest support of each sequence emerging now.", active, "pattern")


def _counter(name: str, meaning: str, samples: _Samples, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"forewarn_{name}", meaning, labels=labels), samples)


def _gauge(name: str, meaning: str, samples: _Samples, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"forewarn_{name}", meaning, labels=labels), samples)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, samples: _Samples) -> Metric:
    for labels, value in samples.items() if isinstance(samples, Mapping) else [((), samples)]:
        family.add_metric(labels, value)
    return family
