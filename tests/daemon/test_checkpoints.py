"""A failure at each step of a checkpoint, and owners that are stale."""

import asyncio
import errno
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn.durations import SECOND
from forewarn.errors import InputError
from forewarnd.assignment import assign
from forewarnd.chores import Chores
from forewarnd.config import Config
from forewarnd.daemon import Daemon
from forewarnd.history.recorder import Recorder
from forewarnd.models import ModelWatcher
from forewarnd.outbox.dispatch import Dispatch
from forewarnd.runner import Instance, Runner
from forewarnd.sources.inbox import Inbox
from forewarnd.store import bucket, open_storage
from forewarnd.store.disk import Disk
from forewarnd.store.identity import among_peers
from forewarnd.store.lease import Fenced, Lease
from forewarnd.store.snapshots import Snapshots, shard_folder
from tests.daemon.processes import alerts_in, configure
from tests.daemon.test_file_daemon import append
from tests.daemon.test_history import record
from tests.timelines import batch_of, chain, model_of, story


class Crash(Exception):
    pass


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (Dispatch, "state"),
        (Dispatch, "sync"),
        (Recorder, "encode"),
        (Snapshots, "save"),
        (Recorder, "commit"),
        (Dispatch, "prune"),
        (Daemon, "_commit"),
    ],
)
def test_a_crash_before_any_step_loses_and_doubles_nothing(tmp_path, monkeypatch, owner, step):
    model_of(chain("A", predicts={"event": "F", "after": ["0s", "1h"]})).save(tmp_path / "model.yaml")
    config = Config.load(configure(tmp_path, {"file": {"path": "in.jsonl", "follow": False}}))
    real, calls = getattr(owner, step), []

    def crashing(*arguments):
        calls.append(step)
        if len(calls) == 2:
            raise Crash
        return real(*arguments)

    def run(text):
        append(tmp_path, text)
        asyncio.run(Daemon(config, lambda _: None).run(asyncio.Event()))

    monkeypatch.setattr(owner, step, crashing)
    with pytest.raises(Crash):
        run("p1:A@0 p1:x@0 p1:x@0 p2:A@5 p2:F@6")
    run("p1:F@9")
    assert story(alerts_in(tmp_path)) == "firing@0 firing@5 confirmed@6 confirmed@9"
    assert "".join(sorted(pd.read_parquet(tmp_path / "state/history").event)) == "AAFFxx"


def runner_of(folder, *patterns, **settings):
    """Shard 0, which never connects."""
    model_of(*patterns).save(folder / "model.yaml")
    config = Config.load(configure(folder, {"kafka": {"brokers": ["127.0.0.1:1"], "topics": ["in"]}}, **settings))
    return Runner(
        Instance(
            config, ModelWatcher(config, Chores()), Chores(), print, Inbox(config.state), lambda _: asyncio.sleep(0)
        ),
        0,
    )


def test_history_that_cannot_be_written_counts_towards_the_pause(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    async def save(times):
        for time in times:
            runner.recorder.add(batch_of(f"A@{time}"))
            runner.checkpoints.hurry()
            await runner.checkpoints.start_if_due()
            await runner.checkpoints.finish()

    runner = runner_of(tmp_path, history={"path": "elsewhere"})
    with monkeypatch.context() as patch:
        patch.setattr(runner.recorder, "folder", type("Full", (Disk,), {"write": full})(tmp_path / "elsewhere"))
        asyncio.run(save(range(4)))
    assert (len(runner.recorder.unpublished), len(runner.recorder.unsaved)) == (1, 3)
    asyncio.run(save([4]))
    assert len(pd.read_parquet(tmp_path / "elsewhere")) == 5


def test_a_new_shard_takes_no_entity_from_the_history_of_fewer_shards(tmp_path):
    record(Recorder(Disk(tmp_path / "old"), None), "here:beat@1 there:beat@1")
    silent = chain("beat", wait="10m", require=[{"event": "beat", "last": "10m", "at_most": 0}], until="beat")
    runner = runner_of(tmp_path, silent, shards=2, history={"path": "old"})
    asyncio.run(runner.steward.catch_up(60 * SECOND))
    engine = runner.shard.engine
    engine.accept(batch_of("here:beat@60 here:beat@600"))
    assert (engine.advance(900 * SECOND).alert_lines(), "there" in engine.entities.names.by_code) == ([], False)


@pytest.fixture(params=["disk", "bucket"])
def storage(request, tmp_path, object_store, monkeypatch):
    for name, value in object_store.environment.items():
        monkeypatch.setitem(os.environ, name, value)
    bucket._client.cache_clear()
    return open_storage(tmp_path if request.param == "disk" else f"s3://forewarn/{tmp_path.name}")


def test_a_stale_owner_cannot_replace_the_snapshot(storage):
    def owner():
        return Snapshots(storage, 0), Lease(shard_folder(storage, 0))

    stale, old = owner()
    stale.save({"by": "stale"}, old)
    current, new = owner()
    assert current.load() == {"by": "stale"}
    current.adopt(new)
    with pytest.raises(Fenced):
        stale.save({"by": "stale", "and": "too late"}, old)
    assert Snapshots(storage, 0).load() == {"by": "stale"}
    for turn in range(3):
        current.save({"by": "current", "turn": turn}, new)
    with pytest.raises(Fenced):
        stale.save({"by": "stale"}, old)
    assert Snapshots(storage, 0).load() == {"by": "current", "turn": 2}


def test_a_folder_in_use_is_refused_to_another_group_or_other_topics(tmp_path):
    state = Disk(tmp_path)
    with among_peers(state, "g", ["a"]), among_peers(state, "g", ["a", "b"]):
        for other in (("h", ["a"]), ("g", ["c"])):
            with pytest.raises(InputError, match="its own `state`"), among_peers(state, *other):
                pass
    with among_peers(state, "h", ["c"]):
        pass


def test_a_bucket_without_credentials_is_refused_before_anything_is_asked(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(bucket, "S3Store", None)
    with pytest.raises(InputError, match="needs credentials"):
        open_storage("s3://unknown/state").sizes()


def test_updates_that_race_are_all_kept(storage):
    async def race():
        updates = (asyncio.to_thread(storage.update, "tally", lambda old: (old or b"") + b"x") for _ in range(5))
        await asyncio.gather(*updates)

    asyncio.run(race())
    assert (storage.read("tally"), storage.sizes(), storage.sizes("tally"), storage.sizes("u")) == (
        b"xxxxx",
        {"tally": 5},
        {"tally": 5},
        {},
    )


@given(st.integers(1, 9), st.lists(st.dictionaries(st.integers(0, 8), st.integers(0, 3)), min_size=1, max_size=5))
def test_shards_end_up_shared_evenly_and_none_is_taken_from_an_owner_that_has_not_let_go(shards, held):
    holdings = {f"m{place}": {shard: own[shard] for shard in own if shard < shards} for place, own in enumerate(held)}
    first = assign(shards, holdings)
    is_held = {shard for own in holdings.values() for shard in own}
    assert all(shard in holdings[member] or shard not in is_held for member, own in first.items() for shard in own)
    second = assign(shards, {member: dict.fromkeys(own, 9) for member, own in first.items()})
    sizes = [len(own) for own in second.values()]
    assert sorted(shard for own in second.values() for shard in own) == list(range(shards))
    assert max(sizes) - min(sizes) <= 1 and all({*first[member]} <= {*second[member]} for member in first)
