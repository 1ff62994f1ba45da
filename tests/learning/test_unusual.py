import numpy as np
import pandas as pd

import forewarn

DAY = 86_400


def few_failures():
    """Five in a year. Three have a rare alarm before them, and two a hot bearing."""
    rng, failures = np.random.default_rng(1), [(40 + 60 * turn) * DAY for turn in range(5)]
    rows = [(time, "E1", np.nan) for time in rng.uniform(0, 365 * DAY, 3000)]
    rows += [(time, "E42", np.nan) for time in (5 * DAY, *(each - 7200 for each in failures[:3]))]
    rows += [(time, "F", np.nan) for time in failures]
    hours = np.arange(0, 365 * DAY, 3 * 3600)
    is_hot = np.isin(hours, [each - 3 * 3600 for each in failures[3:]])
    rows += zip(hours, [None] * len(hours), rng.normal(60, 1, len(hours)) + 20 * is_hot, strict=True)
    return pd.DataFrame(rows, columns=["time", "event", "bearing"])


def test_with_few_failures_it_says_how_many_it_needs_and_what_was_unusual_before_each():
    model = forewarn.learn(few_failures(), "F", horizon="1d", titles={"E42": "Seal leak", "E9": "Unused"})
    first, _, *onsets, last = model.description.split("\n")
    assert (model.patterns, "takes 10 onsets, and F has 5" in first, "--unproven" in last) == ((), True, True)
    assert ["Seal leak (E42) 2h before, and in 0." in line for line in onsets] == [True] * 3 + [False] * 2
    assert all("bearing above" in line for line in onsets[3:]) and "E1" not in model.description
    assert "F has 5" in forewarn.learn(few_failures(), "F").description


def test_unproven_leads_become_patterns_that_page_nobody(tmp_path):
    forewarn.learn(few_failures(), "F", horizon="1d", unproven=True, titles={"E42": "Seal leak", "E9": "Unused"}).save(
        tmp_path / "model"
    )
    model = forewarn.Model.load(tmp_path / "model")
    assert (model.patterns[0].name, model.titles) == ("E42 > F", {"E42": "Seal leak"})
    alerts = forewarn.replay(few_failures(), model)
    assert (alerts.hit.sum() >= 5, alerts.notify.any()) == (True, False)
