"""Starting, and the first use after installing, which compiles the kernels that it needs."""

from functools import partial
from pathlib import Path

import stormgrove as sg
from stormgrove.tables import write_table

from .harness import attempt
from .jobs import Job, first_use, run_jobs, scratch_folder
from .tables import simulated_stations
from .time_commands import FROST
from .time_files import DAYS, write_season

ROWS = 1000
JOBS = [
    Job("", "--help"),
    Job("", "init table --out table.toml", partial(sg.init, "table", out="table.toml"), writes="table.toml"),
]
FOREST = Job("a forest", f"train table.csv {FROST} --learner forest --out forest", writes="forest")
DEFAULT = Job("the default learner", f"train table.csv {FROST} --out best", writes="best")
FORECAST = Job("", "forecast roads hrrr --out roads.nc")


def first_forecast():
    write_season(DAYS["small"])
    sg.run("recipe.toml", out="roads")
    yield from first_use(FORECAST, f"{24 * DAYS['small']} files")


def run(size):
    """Compiling takes as long for any input, so the sizes differ only in the learner."""
    with scratch_folder():
        yield from run_jobs(JOBS, "", size)
        write_table(simulated_stations(ROWS), Path("table.csv"))
        trained = FOREST if size.name == "small" else DEFAULT
        for job in trained, Job("", f"predict {trained.writes} table.csv --out new.csv"):
            yield from attempt(first_use, job, f"{ROWS:,} rows", name=job.title(job.command))
        yield from attempt(first_forecast)
