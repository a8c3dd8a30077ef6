"""Every command as a user runs it, start-up and figures included, beside the script that it replaces.

The default learner cross-validates several boosters and is also tested at unseen sites, where its peer fits
one untuned booster. Our reports have three to five times the scripts' figures.

The tables are simulated, with text columns, 30 % missing values and thousands of sites. `large` runs the
table commands at the usual size and at ten times the rows under a memory cap, without peers, to show growth.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from stormgrove.tables import write_table
from tests.builders.archive_server import ArchiveServer
from tests.builders.freezing import freezing_model, write_run
from tests.builders.model_files import lambert_grid

from .harness import Result

ROWS = {"small": 1500, "usual": 10_000, "large": 100_000}
FEATURES, SITES, EXPLAINED_ROWS = 17, 3000, 300
MEMORY_CAP = 3 * 2**30
TRAIN = "train table.csv --target road --event <=0 --site station"
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import json, resource, subprocess, sys, time
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
"""
TABLE_RECIPE = """
table = { path = "table.csv", site = "station" }
targets = [{ column = "road" }]
learner.name = "glm-identity"
"""
FETCH_RECIPE = """
features = [{ field = "skin_temperature" }]
cases = { start = 2024-01-31, end = 2024-02-01, issued = "1 h" }
labels.road_temperature = { unit = "degC" }
targets = [{ column = "road_temperature" }]
[sources.hrrr]
archive = "hrrr"
path = "{run:%Y%m%d%H}_f{lead:02}.grib2"
lead = "2 h"
address = "ADDRESS"
[observations.roads]
archive = "iem_rwis"
path = "rwis/*_{valid:%Y%m}.csv"
request.networks = "IA_RWIS"
address = "ADDRESS"
"""


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    peer: str | None = None
    script: str | None = None
    report: str | None = None
    """The folder whose report is sized."""


def simulated_table(rows):
    random = np.random.default_rng(7)
    site, hour = random.integers(0, SITES, rows), random.integers(0, 24 * 400, rows)
    values = random.normal(size=(rows, FEATURES)) * random.gamma(2, 3, FEATURES)
    values[:, 4:8] = values[:, 4:8].clip(0) ** 2
    surface = random.choice(["asphalt", "bridge", "concrete", "gravel"], rows)
    signal = np.tanh(values[:, 0] / 4) * (3 + (surface == "bridge")) + values[:, 1] / 3 + np.sin(site)
    table = pd.DataFrame(values.round(3)).add_prefix("x").mask(random.random(values.shape) < 0.3)
    return table.assign(
        date=(pd.Timestamp("2022-01-01") + pd.to_timedelta(hour, "h")).astype(str),
        station=[f"{each:05d}" for each in site],
        lat=random.uniform(32, 48, SITES).round(3)[site],
        lon=random.uniform(-120, -80, SITES).round(3)[site],
        surface=surface,
        sky=random.choice(["clear", "broken", "overcast", ""], rows),
        road=(3 + signal + random.normal(0, 2, rows)).round(2),
    )


def measured(folder, module, line, cap=0, **environment):
    """Seconds and peak megabytes."""
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, str(cap), sys.executable, "-m", module, *line.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "Agg", "no_proxy": "127.0.0.1"} | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{module} {line} failed:\n{done.stderr}")
    seconds, peak = json.loads(done.stdout)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


TABLE_JOBS = [
    Job("inspect a table", "inspect table.csv", "pandas", "describe table.csv"),
    Job("check a recipe", "check recipe.toml"),
    Job(
        "train a forest",
        f"{TRAIN} --learner forest --out forest",
        "scikit-learn script",
        "train table.csv peer forest",
        "forest",
    ),
    Job(
        "train by default", f"{TRAIN} --out best", "XGBoost script", "train table.csv boosted xgboost", "best"
    ),
    Job("run a linear recipe", "run recipe.toml --out linear", report="linear"),
    Job(
        "predict",
        "predict forest table.csv --out new.csv",
        "scikit-learn script",
        "predict peer table.csv a.csv",
    ),
    Job("verify", "verify new.csv --observed road --event <=0", "scores script", "verify new.csv"),
    Job(
        f"explain {EXPLAINED_ROWS} rows by SHAP",
        f"explain forest table.csv --method shap --rows {EXPLAINED_ROWS} --out why",
        "shap script",
        f"explain peer table.csv peer_why {EXPLAINED_ROWS}",
        "why",
    ),
]
OTHER_JOBS = [
    Job("--help", "--help"),
    Job("init", "init table"),
    Job("inspect a model", "inspect forest/model.sgm", "joblib", "describe_model peer"),
    Job(
        "inspect GRIB at a point",
        "inspect grids/2024011006_f1.grib2 --at 43,-115",
        "cfgrib",
        "describe_grib grids/2024011006_f1.grib2",
    ),
    Job("forecast 4 hours on 10,000 points", "forecast freezing.sgm grids --out forecast.nc"),
    Job("adapt to those files", "adapt freezing.sgm grids"),
    Job("fetch two days from a local server", "fetch fetching/recipe.toml"),
]


def table_folder(folder, rows):
    write_table(simulated_table(rows), folder / "table.csv")
    (folder / "recipe.toml").write_text(TABLE_RECIPE)
    return folder


def result(folder, job, peers, label=""):
    seconds, peak = measured(folder, "stormgrove", job.command)
    note = f"peak {peak:,.0f} MB"
    if job.report:
        size = (folder / job.report / "report.html").stat().st_size / 1e6
        note += f"; report of {size:.1f} MB, {len(list((folder / job.report).glob('figures/*')))} figures"
    if not (peers and job.peer):
        return Result(job.name + label, seconds, note=note)
    peer_seconds, peer_peak = measured(folder, "benchmarks.command_peers", job.script)
    return Result(job.name + label, seconds, job.peer, peer_seconds, 2, f"{note}; peer {peer_peak:,.0f} MB")


def growth(folder):
    usual, large = (table_folder(folder / size, ROWS[size]) for size in ("usual", "large"))
    for job in TABLE_JOBS:
        before, peak_before = measured(usual, "stormgrove", job.command, MEMORY_CAP)
        seconds, peak = measured(large, "stormgrove", job.command, MEMORY_CAP)
        note = (
            f"ten times the rows take {seconds / before:.1f} times as long; peak {peak_before:,.0f} to "
            f"{peak:,.0f} MB, under a cap of {MEMORY_CAP / 2**30:g} GiB"
        )
        yield Result(f"{job.name}, {ROWS['large']:,} rows", seconds, note=note)


def first_run(folder):
    table_folder(folder, ROWS["small"])
    empty = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    cold, peak = measured(folder, "stormgrove", f"{TRAIN} --out cold", **empty)
    warm, _ = measured(folder, "stormgrove", f"{TRAIN} --out warm", **empty)
    note = f"{cold - warm:.1f} s of it is compiling; peak {peak:,.0f} MB"
    return Result(f"first train after installing, {ROWS['small']:,} rows", cold, note=note)


def other_commands(folder, peers):
    freezing_model(simulated=True).save(folder / "freezing.sgm")
    write_run(folder / "grids", grid=lambert_grid(first=(40, -120), shape=(200, 50)))
    with ArchiveServer() as server:
        (folder / "fetching").mkdir()
        (folder / "fetching/recipe.toml").write_text(FETCH_RECIPE.replace("ADDRESS", server.address))
        yield from (result(folder, job, peers) for job in OTHER_JOBS)


def run(size):
    """`small` leaves out the peers and the first run. `demo` is `run`, and is timed with each study."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if size == "large":
            yield from growth(folder)
            return
        table_folder(folder, ROWS[size])
        yield from (result(folder, job, size == "usual", f", {ROWS[size]:,} rows") for job in TABLE_JOBS)
        yield from other_commands(folder, size == "usual")
        if size == "usual":
            yield first_run(folder / "first")
