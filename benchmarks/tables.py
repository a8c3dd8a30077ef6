"""The tables that benchmarks share. Real ones that cannot be shipped have simulated stand-ins."""

import os
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

BOXES_IN_A_DAY = 1400
HAZARDS = "hail", "wind", "tornado"
SITES = 3000


@dataclass(frozen=True)
class Table:
    """Rows lie in order of time."""

    name: str
    X: np.ndarray
    y: np.ndarray
    kind: str
    """Either "event" or "amount"."""

    @property
    def shape(self):
        return f"{len(self.X):,} × {self.X.shape[1]}"

    def split(self, rows):
        """The first rows, and the rest."""
        return tuple(
            replace(self, X=self.X[part], y=self.y[part]) for part in (slice(rows), slice(rows, None))
        )


def real_file(name):
    """The path of a real file that is not ours to ship, or None."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(os.environ.get("STORMGROVE_TEST_DATA", beside)) / name
    return path if path.exists() else None


def _table(name, features, target, kind):
    return Table(name, np.ascontiguousarray(features, np.float32), np.asarray(target, np.float64), kind)


def road(kind="event"):
    """Handler et al.'s 100,000 rows and 30 features: whether the road froze, or its temperature."""
    frame = pd.read_parquet(files("stormgrove.demos") / "road_surface.parquet")
    features = frame.drop(columns=["date", "lat", "lon", "obs_rt", "cat_rt"])
    name, target = ("road frost", "cat_rt") if kind == "event" else ("road temperature", "obs_rt")
    return _table(name, features, frame[target], kind)


def gusts():
    """268,140 observed German gusts, with seven features from a reanalysis, the site and the date."""
    if (path := real_file("tables/gust_germany.parquet")) is None:
        return simulated_amounts(268_140, 7)
    frame = pd.read_parquet(path).dropna().sort_values("date", kind="stable")
    features = frame[["vmax", "vmean", "lat", "lon", "elev", "hsurf"]]
    return _table("gusts", features.assign(day=pd.to_datetime(frame.date).dt.dayofyear), frame.fx, "amount")


def storms():
    """1,092 storm objects of the Warn-on-Forecast System, and whether each brought severe wind."""
    if (path := real_file("tables/wofs_storms.feather")) is None:
        return simulated_severe(1092, 140, hazard="wind")
    frame = pd.read_feather(path).sort_values(["Run Date", "Initialization Time"], kind="stable")
    features = frame.select_dtypes("floating").filter(regex=r"^(?!.*severe)")
    return _table("storm objects", features, frame["wind_severe_30km"] > 0, "event")


def simulated_amounts(rows, features=30, *, seed=0):
    """Friedman's first test function (1991), of five correlated features among the rest, with noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, features), np.float32)
    X *= 0.8
    X += 0.2 * rng.random((rows, 1), np.float32)
    a, b, c, d, e = X[:, :5].T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=rows)
    return _table("simulated amounts", X, y, "amount")


def simulated_severe(rows, features=306, *, hazard="hail", seed=0):
    """Rare events on days of 1,400 boxes. See `simulated_severe_hazards`."""
    X, events = simulated_severe_hazards(rows, features, seed=seed)
    return _table(f"simulated severe {hazard}", X, events[hazard], "event")


def simulated_severe_hazards(rows, features=306, *, seed=0):
    """Features, and each hazard's events: about 1.5 % of rows for hail, 2 % for wind, 0.3 % for tornadoes.

    Each day has smooth hidden fields of storminess and environment. Features are noisy views of those, in
    runs of nine like a field's neighbouring boxes. Every third run is a storm field, which is zero in
    about nine rows of ten and has a long tail. The table is built by days, with little memory beside it.
    """
    rng = np.random.default_rng(seed)
    field = np.arange(features) // 9
    is_storm_field = field % 3 == 0
    loadings = rng.normal(size=(8, field[-1] + 1))[:, field]
    loadings[0] = np.where(is_storm_field, 6, 0.5)
    loadings = (loadings / np.linalg.norm(loadings, axis=0)).astype(np.float32)
    north, east = np.divmod(np.arange(BOXES_IN_A_DAY), 50)
    X, events = np.empty((rows, features), np.float32), np.empty((len(HAZARDS), rows))
    for start in range(0, rows, BOXES_IN_A_DAY):
        size = min(BOXES_IN_A_DAY, rows - start)
        waves = rng.normal(0, 0.2, (2, 8, 6, 1))
        phase = waves[0] * north[:size] + waves[1] * east[:size] + rng.uniform(0, 2 * np.pi, (8, 6, 1))
        hidden = np.cos(phase).sum(axis=1) / np.sqrt(3)
        day = hidden.T.astype(np.float32) @ loadings + 0.4 * rng.standard_normal((size, features), np.float32)
        X[start : start + size] = np.where(is_storm_field, np.maximum(day - 1.35, 0) ** 2, day)
        storm, instability, shear, moisture = hidden[:4]
        logits = [
            -5.9 + 1.9 * storm + 0.9 * instability + 0.4 * shear,
            -5.2 + 1.9 * storm + 0.5 * instability - 0.5 * moisture,
            -7.6 + 1.7 * storm + 1.1 * shear + 0.6 * moisture + 0.3 * shear * instability,
        ]
        events[:, start : start + size] = rng.logistic(size=(len(HAZARDS), size)) < logits
    return X, dict(zip(HAZARDS, events, strict=True))


def simulated_stations(rows, features=17, start="2022-01-01"):
    """400 days at thousands of sites, with text columns, and 30 % of the numbers missing."""
    random = np.random.default_rng(7)
    site, hour = random.integers(0, SITES, rows), random.integers(0, 24 * 400, rows)
    values = random.normal(size=(rows, features)) * random.gamma(2, 3, features)
    values[:, 4:8] = values[:, 4:8].clip(0) ** 2
    surface = random.choice(["asphalt", "bridge", "concrete", "gravel"], rows)
    signal = np.tanh(values[:, 0] / 4) * (3 + (surface == "bridge")) + values[:, 1] / 3 + np.sin(site)
    table = pd.DataFrame(values.round(3)).add_prefix("x").mask(random.random(values.shape) < 0.3)
    return table.assign(
        date=(pd.Timestamp(start) + pd.to_timedelta(hour, "h")).astype(str),
        station=[f"{each:05d}" for each in site],
        lat=random.uniform(32, 48, SITES).round(3)[site],
        lon=random.uniform(-120, -80, SITES).round(3)[site],
        surface=surface,
        sky=random.choice(["clear", "broken", "overcast", ""], rows),
        road=(3 + signal + random.normal(0, 2, rows)).round(2),
    )
