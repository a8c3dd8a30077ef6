"""Reading, writing, encoding and auditing simulated tables, beside pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from stormgrove.tables import Feature, Samples, audit, parse_times, read_table, to_samples, write_table

from .harness import Result, timed

ROWS = {"small": 20_000, "usual": 200_000, "large": 2_000_000}
WIDE_ROWS = {"small": 20_000, "usual": 90_000, "large": 900_000}
WIDE_COLUMNS = 306


def _table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(0, 30, (rows, 26)).round(4)).add_prefix("x")
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    frame["date"] = pd.date_range("2016", periods=10_000, freq="h").astype(str)[rng.integers(0, 10_000, rows)]
    frame["station"] = np.array([f"{each:05d}" for each in range(2000)])[rng.integers(0, 2000, rows)]
    frame["surface"] = rng.choice(["asphalt", "bridge", "gravel"], rows)
    frame["hours"] = rng.integers(0, 72, rows)
    frame["frozen"] = np.where(frame["x0"] + rng.normal(0, 30, rows) > 0, "yes", "no")
    return frame


def _wide_samples(rows):
    rng = np.random.default_rng(0)
    values = rng.random((rows, WIDE_COLUMNS), np.float32)
    values[:, ::3] *= values[:, ::3] > 0.9  # storm fields are mostly zero
    values[:, 7] = values[:, 4]
    columns = pd.DataFrame({"hail": (rng.random(rows) < 0.03 * values[:, 1]).astype(float)})
    return Samples(columns, values, tuple(Feature(f"x{each}") for each in range(WIDE_COLUMNS)))


def _audit_with_pandas(samples):
    """The usual checks by hand: constants, copies and correlation with the target."""
    frame = pd.DataFrame(samples.values)
    return frame.nunique(), frame.duplicated().sum(), frame.corrwith(samples.columns["hail"])


def _versus(job, ours, peer, **extra):
    return Result(job, timed(ours)[0], "pandas", timed(peer)[0], 2, **extra)


def run(size):
    frame = _table(ROWS[size])
    shape = f"{len(frame):,} × {frame.shape[1]}"
    with tempfile.TemporaryDirectory() as name:
        path, german = Path(name) / "table.csv", Path(name) / "german.csv"
        yield _versus(
            f"write CSV, {shape}", lambda: write_table(frame, path), lambda: frame.to_csv(path, index=False)
        )
        yield _versus(
            f"read CSV, {shape}", lambda: read_table(path), lambda: pd.read_csv(path, dtype={"station": str})
        )
        german.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        yield _versus(
            f"read CSV with decimal commas, {shape}",
            lambda: read_table(german),
            lambda: pd.read_csv(german, sep=";", decimal=",", dtype={"station": str}),
            note="pandas is told the separator and the decimal mark",
        )
    dates = pd.to_datetime(frame["date"]).dt.strftime("%m/%d/%Y %I:%M %p")
    yield _versus(
        f"read {len(dates):,} dates on a 12-hour clock",
        lambda: parse_times(dates),
        lambda: pd.to_datetime(dates, format="%m/%d/%Y %I:%M %p"),
        note="pandas is told the format",
    )
    yield Result(
        f"encode a table, {shape}", timed(lambda: to_samples(frame, targets=["frozen"], site="station"))[0]
    )

    samples = _wide_samples(WIDE_ROWS[size])
    part = samples.take(np.arange(min(len(samples), 45_000)))
    seconds, findings = timed(lambda: audit(samples, "hail", samples.column("hail"), "event"))
    peer = timed(lambda: _audit_with_pandas(part))[0] * len(samples) / len(part)
    note = f"{len(findings)} finding; pandas timed on {len(part):,} rows and scaled"
    yield Result(f"audit {len(samples):,} × {WIDE_COLUMNS}", seconds, "pandas", peer, 2, note)
