import numpy as np
import pandas as pd

import forewarn

FIELDS = {"entity": ["site", "role"], "also": "site"}


def test_a_chain_from_one_entity_to_another_is_learned_and_matched_through_their_parent():
    rng, rows = np.random.default_rng(1), []
    for site in ("eu", "us", "asia"):
        for time in rng.uniform(0, 30 * 86400, 40):
            rows += [(time, site, "db", "ReplicationLag"), (time + rng.uniform(120, 400), site, "api", "Outage")]
        rows += [
            (time, site, rng.choice(["api", "cache"]), "ReplicationLag") for time in rng.uniform(0, 30 * 86400, 200)
        ]
    log = pd.DataFrame(rows, columns=["time", "site", "role", "event"])
    assert not forewarn.learn(log, "Outage", horizon="10m", fields={"entity": ["site", "role"]}).patterns
    model = forewarn.learn(log, "api/Outage", horizon="10m", fields=FIELDS)
    alerts = forewarn.replay(log, model, fields=FIELDS)
    assert (set(alerts.entity), {each[0]["event"] for each in alerts.evidence}) == (
        {"eu", "us", "asia"},
        {"db/ReplicationLag"},
    )
    assert forewarn.backtest(log, model, fields=FIELDS).f1[0] > 0.95


def test_a_clear_is_copied_too_and_a_row_with_no_parent_is_not():
    log = pd.DataFrame(
        {
            "time": [1, 2, 3],
            "end": [5, None, None],
            "entity": ["db", "db", "eu"],
            "site": ["eu", None, "eu"],
            "event": "Lag",
        }
    )
    found = forewarn.mine_sequences(log, "0.1", max_length=1, fields={"also": "site", "end": "end"})
    assert {pattern[0][0]: support for pattern, support in zip(found.pattern, found.support, strict=True)} == {
        "Lag": 2,
        "Lag.cleared": 1,
        "db/Lag": 1,
        "db/Lag.cleared": 1,
    }
