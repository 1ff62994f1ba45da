"""Simulate crystal-growth furnaces, in the shape of the DCM-MD paper's data. Run `python examples/furnace.py`.

It writes furnace.csv (255 past runs), furnace-live.jsonl (60 later ones) and furnace-daemon.yaml. Nothing here is
measured: the paper's own data is not public.
"""

from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

PAST, LIVE, FURNACES, MILESTONES = 255, 60, 5, 20
HEIGHTS = np.linspace(0, 1, 5)
MELTS_AT = 1511.0  # Gallium arsenide, in kelvin.

CONFIGURATION = """\
source:
  file: {path: furnace-live.jsonl, follow: false}
model: furnace.yaml
state: furnace-state
alerts: {file: furnace-alerts.jsonl}
http: {enabled: false}
"""


def simulate(runs: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The heat fluxes in and out and five temperatures, by run and milestone, and each crystal's length."""
    # A recipe is four stages, each near one of a few standard settings.
    settings = np.array([[0.5, 1.0], [0.5, 2.5], [1.5, 1.0], [1.5, 2.5], [1.0, 3.5]])
    fluxes = settings[random.integers(len(settings), size=(runs, 4))].repeat(MILESTONES // 4, axis=1)
    fluxes += random.normal(0, 0.06, fluxes.shape)
    # What the fluxes do not show: a worn lining keeps the heat in.
    cooling = np.where(random.random((runs, 1)) < 0.35, 0.55, 1.0) * random.normal(1, 0.04, (runs, 1))
    mean = MELTS_AT + 90 - np.cumsum(cooling * (6 + 1.5 * (fluxes[..., 1] - fluxes[..., 0])), axis=1)
    temperatures = mean[..., None] + (HEIGHTS - 0.5) * (40 + 6 * fluxes.sum(axis=2, keepdims=True))
    solid = np.array([np.interp(MELTS_AT, profile, HEIGHTS) for profile in temperatures[:, -1]])
    return fluxes, temperatures + random.normal(0, 0.3, temperatures.shape), 30 * solid


def main() -> None:
    runs = PAST + LIVE
    fluxes, temperatures, lengths = simulate(runs, np.random.default_rng(2020))
    # The clusters are fitted on the past alone, so that a name means the same in the later runs.
    clusters = KMeans(20, n_init=4, random_state=0).fit(fluxes[:PAST].reshape(-1, 2))
    names = np.array(list(ascii_uppercase))[clusters.predict(fluxes.reshape(-1, 2))].reshape(runs, MILESTONES)
    ends = np.where(lengths > 25, "crystal.long", "crystal.short")
    run, milestone = np.divmod(np.arange(runs * (MILESTONES + 1)), MILESTONES + 1)
    log = pd.DataFrame(
        {
            "time": pd.Timestamp("2026-01-01T00:00Z") + pd.to_timedelta(24 * (run // FURNACES) + milestone, unit="h"),
            "entity": [f"furnace-{number + 1}" for number in run % FURNACES],
            "event": np.column_stack((names, ends)).ravel(),
        }
    )
    for level in range(len(HEIGHTS)):
        log[f"t{level + 1}"] = np.column_stack((temperatures[..., level], np.full(runs, np.nan))).ravel().round(1)
    log[run < PAST].sort_values("time").to_csv("furnace.csv", index=False)
    log[run >= PAST].sort_values("time").to_json("furnace-live.jsonl", orient="records", lines=True, date_format="iso")
    Path("furnace-daemon.yaml").write_text(CONFIGURATION)
    short = (ends[:PAST] == "crystal.short").sum()
    print(f"Simulated {PAST} past runs, of which {short} came out short, and {LIVE} more.")


if __name__ == "__main__":
    main()
