"""Reading, writing, encoding and auditing simulated tables, beside pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import stormgrove as sg
from stormgrove.tables import Feature, Samples, audit, parse_times, to_samples, write_table

from .harness import Result, attempt, timed

ROWS, WIDE_ROWS, WIDE_COLUMNS = 200_000, 90_000, 306
CLOCK = "%m/%d/%Y %I:%M %p"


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


def text_tables(size):
    frame = _table(size.of(ROWS))

    def versus(job, ours, peer, note=""):
        return Result(
            job, f"{len(frame):,} × {frame.shape[1]}", timed(ours)[0], "pandas", size.peer(peer), note=note
        )

    with tempfile.TemporaryDirectory() as name:
        path, german = Path(name) / "table.csv", Path(name) / "german.csv"
        yield versus("Write CSV", lambda: write_table(frame, path), lambda: frame.to_csv(path, index=False))
        yield versus(
            "`sg.read_table`: CSV",
            lambda: sg.read_table(path),
            lambda: pd.read_csv(path, dtype={"station": str}),
        )
        german.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        yield versus(
            "`sg.read_table`: CSV with decimal commas",
            lambda: sg.read_table(german),
            lambda: pd.read_csv(german, sep=";", decimal=",", dtype={"station": str}),
            "pandas is told the separator and the decimal mark",
        )
    codes, distinct = pd.factorize(frame["date"])
    dates = pd.Series(pd.to_datetime(distinct).strftime(CLOCK)[codes])
    yield versus(
        "Read dates on a 12-hour clock",
        lambda: parse_times(dates),
        lambda: pd.to_datetime(dates, format=CLOCK),
        "pandas is told the format",
    )
    seconds, _ = timed(lambda: to_samples(frame, targets=["frozen"], site="station"))
    yield Result("Encode a table", f"{len(frame):,} × {frame.shape[1]}", seconds)


def auditing(size):
    samples = _wide_samples(size.of(WIDE_ROWS))
    part = samples.take(np.arange(len(samples) // 4))
    peer = size.peer(lambda: _audit_with_pandas(part), 4)
    seconds, findings = timed(lambda: audit(samples, "hail", samples.column("hail"), "event"))
    note = f"{len(findings)} finding; pandas is scaled from a quarter of the rows"
    yield Result("Audit", f"{len(samples):,} × {WIDE_COLUMNS}", seconds, "pandas", peer, note=note)


def run(size):
    for part in text_tables, auditing:
        yield from attempt(part, size)
