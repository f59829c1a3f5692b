"""Reading a million events, against pandas reading the same file with its layout given."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import median_seconds

import dgde_lab as dg

rng, count = np.random.default_rng(0), 1_000_000
ends, seconds = rng.integers(50_000, size=(2, count)), rng.integers(16e8, 17e8, count)
events = pd.DataFrame({"source": ends[0], "target": ends[1], "time": seconds})
events["weight"] = rng.random(count).round(3)
dated = events.assign(time=pd.to_datetime(seconds, unit="s"))
layouts = {
    "Unix times": (events, {}),
    "dates, semicolons and decimal commas": (
        dated,
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"},
    ),
}
with tempfile.TemporaryDirectory() as folder:
    file = Path(folder) / "events.csv"
    for name, (table, options) in layouts.items():
        table.to_csv(file, index=False, **options)
        told = partial(pd.read_csv, file, parse_dates=["time"] * bool(options), **options)
        ours, theirs = median_seconds(partial(dg.read_events, file), told, rounds=1)
        print(f"{name}: {ours:.1f} s, {ours / theirs:.0f} times as long as pandas")
