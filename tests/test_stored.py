"""What a released version stored must always open. The files under stored/ are never made again."""

import shutil
from pathlib import Path

from forewarnd.store import Store
from tests.daemon.processes import alerts_in, forewarn, lines_in

STORED = Path(__file__).parent / "stored"


def test_a_daemon_goes_on_from_a_model_and_snapshot_of_format_1(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "plant")
    with (folder / "in.csv").open("a") as file:
        file.write("210,partial-match,noisy,70\n220,scored,hot,\n220,scored,noisy,\n500,open-alert,trip.a,\n")
    assert forewarn("run", folder / "forewarn.yaml").returncode == 0
    lines = alerts_in(folder)
    assert [line["entity"] for line in lines] == ["open-alert", "partial-match", "scored", "waiting", "open-alert"]
    assert lines == lines_in(forewarn("replay", folder / "in.csv", "--model", folder / "model.yaml").stdout)
    engine = Store(folder / "state").load()["shard"]["engine"]
    assert len(engine["derivation"]["window"]["rows"]["rows"]) == 11
