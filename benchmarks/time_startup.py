"""Starting, and the first use after installing, which compiles the kernels that it needs."""

from functools import partial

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
FIRST_USES = [
    Job("a forest", f"train table.csv {FROST} --learner forest --out forest", writes="forest"),
    Job("the default learner", f"train table.csv {FROST} --out best", writes="best"),
    Job("", "predict forest table.csv --out new.csv"),
]
FORECAST = Job("", "forecast roads hrrr --out roads.nc")


def first_forecast():
    write_season(DAYS["small"])
    sg.run("recipe.toml", out="roads")
    yield from first_use(FORECAST, f"{24 * DAYS['small']} files")


def run(size):
    """Compiling takes long for any input, so first uses are timed only at the usual size."""
    with scratch_folder():
        yield from run_jobs(JOBS, "", size)
        if size.name == "usual":
            write_table(simulated_stations(ROWS), "table.csv")
            for job in FIRST_USES:
                yield from attempt(first_use, job, f"{ROWS:,} rows", name=job.title(job.command))
            yield from attempt(first_forecast)
