"""Reading made-up observation files, beside the `isd` package and pandas."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import stormgrove as sg
from tests.builders.isd import isd_record

from .harness import Result, attempt, timed

RECORDS = 100_000
CLOUDS = "AA101000025GA1045+003055999GD12991+0030559GF199999999999003051999999MA1101195098815"


def _isd_text(records):
    rng = np.random.default_rng(0)
    times = pd.date_range("1990", periods=records, freq="20min").strftime("%Y%m%d%H%M")
    return "".join(
        isd_record(
            time,
            wind=f"{wind:04d}5",
            extra=CLOUDS + (f"OC1{wind + 50:04d}5" if wind > 90 else ""),
            remarks=f"METAR KXYZ {time[6:]}Z AUTO 270{wind // 5:02d}KT 10SM SCT010 M03/M07 A2988 RMK AO2=",
        )
        for time, wind in zip(times, rng.integers(0, 100, records), strict=True)
    )


def _read_with_isd(path):
    """The package parses a line at a time, and leaves the gust group to its user."""
    from isd.record import Record

    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [Record.parse(line) for line in file]


def _read_daily_with_pandas(paths):
    days = []
    for path in paths:
        rows = pd.read_csv(path, usecols=range(7))
        hours = rows["Time"] // 100 + 24 * (rows["Time"] < 1200)
        start = pd.to_datetime(path.name[:6], format="%y%m%d")
        rows["time"] = start + pd.to_timedelta(hours * 60 + rows["Time"] % 100, "min")
        rows["value"] = pd.to_numeric(rows["Speed"], errors="coerce") * 0.44704
        days.append(rows)
    return pd.concat(days)


def _read_asos_with_pandas(path):
    rows = pd.read_csv(path, na_values="M", parse_dates=["valid"])
    rows = rows.assign(
        tmpf=(rows["tmpf"] - 32) / 1.8 + 273.15, sknt=rows["sknt"] * 0.5144, gust=rows["gust"] * 0.5144
    )
    return rows.melt(["station", "valid", "lon", "lat"], ["tmpf", "sknt", "gust"]).dropna().drop_duplicates()


def _write_asos(path, records):
    rng = np.random.default_rng(0)
    times = pd.date_range("2000", periods=records // 20, freq="h").strftime("%Y-%m-%d %H:%M")
    rows = pd.DataFrame(
        {"station": np.repeat([f"S{each}" for each in range(20)], len(times)), "valid": np.tile(times, 20)}
    )
    rows["lon"], rows["lat"] = -93.6, 41.9
    for name in ("tmpf", "dwpf", "relh", "drct", "sknt", "alti", "mslp", "vsby"):
        rows[name] = rng.integers(0, 60, len(rows)).astype(float)
    rows["gust"] = (rows["sknt"] + 10).where(rows["sknt"] > 50)
    rows.to_csv(path, index=False, na_rep="M")


def isd(folder, size):
    text, given = _isd_text(size.of(RECORDS)).encode(), f"{size.of(RECORDS):,} records"
    (folder / "isd").write_bytes(text)
    (folder / "isd.gz").write_bytes(gzip.compress(text, 6))
    del text
    for about, path in ("ISD", folder / "isd"), ("ISD, gzipped", folder / "isd.gz"):
        ours, peer = timed(partial(sg.read_observations, path))[0], size.peer(partial(_read_with_isd, path))
        yield Result(f"`sg.read_observations`: {about}", given, ours, "isd", peer, 5)


def storm_reports(folder, size):
    days = pd.date_range("2000", periods=size.of(500)).strftime("%y%m%d")
    lines = "".join(
        f"{hour:02d}10,{60 if hour % 3 else 'UNK'},Town,County,OK,34.94,-95.77,Trees down.\n"
        for hour in range(24)
    )
    paths = [folder / f"{day}_rpts_wind.csv" for day in days]
    for path in paths:
        path.write_text("Time,Speed,Location,County,State,Lat,Lon,Comments\n" + 2 * lines)
    ours, peer = (
        timed(lambda: sg.read_observations(paths))[0],
        size.peer(lambda: _read_daily_with_pandas(paths)),
    )
    yield Result("`sg.read_observations`: SPC daily files", f"{len(paths):,} files", ours, "pandas", peer)


def asos(folder, size):
    _write_asos(path := folder / "asos.csv", reports := size.of(3 * RECORDS))
    ours, _ = timed(lambda: sg.read_observations(path, zone="UTC"))
    peer = size.peer(lambda: _read_asos_with_pandas(path))
    yield Result("`sg.read_observations`: ASOS", f"{reports:,} reports", ours, "pandas", peer)


def run(size):
    with tempfile.TemporaryDirectory() as name:
        for part in isd, storm_reports, asos:
            yield from attempt(part, Path(name), size)
