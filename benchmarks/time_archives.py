"""Fetching fields by byte range from a server on loopback, beside scripts."""

import multiprocessing
import os
import shutil
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import stormgrove as sg
from stormgrove.archives import MODELS, ModelOutput, download
from stormgrove.grids import named_grid
from tests.builders.archive_server import HOUR, ArchiveServer, model_file

from .harness import Result, attempt, timed
from .jobs import Job, Peer, run_jobs, scratch_folder
from .peers import downloads

OUTPUTS, MOST_IN_TURN, LATENCY = 48, 8, 0.05
DAYS = {"small": 1, "usual": 4, "large": 40}
RUN, LEADS = datetime(2024, 1, 5), 4
FIELDS = ["gust", "skin_temperature", "u_wind_10m", "v_wind_10m", "ground_heat_flux", "downward_longwave"]
RECIPE = """
features = [{{ field = {fields} }}]
cases = {{ start = {first:%Y-%m-%d}, end = {last:%Y-%m-%d}, issued = "1 h" }}
labels.road_temperature = {{ unit = "degC" }}
targets = [{{ column = "road_temperature" }}]
[sources.hrrr]
archive = "hrrr"
path = "data/{{run:%Y%m%d%H}}.grib2"
lead = "2 h"
address = "{address}"
[observations.roads]
archive = "iem_rwis"
path = "data/rwis/*_{{valid:%Y%m}}.csv"
request.networks = "IA_RWIS"
address = "{address}"
"""


def serve(addresses, shape, outputs):
    """In its own process, so that it takes no time from the client's threads."""
    server = ArchiveServer(LATENCY)
    server.grid = named_grid("hrrr").crop(*map(slice, shape))
    for run, lead in outputs:
        model_file(run, lead, False, server.grid)
    addresses.put(server.address)
    server.serve_forever()


@contextmanager
def archive(shape, outputs):
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=serve, args=(addresses := context.Queue(), shape, outputs), daemon=True)
    process.start()
    try:
        yield addresses.get(timeout=300)
    finally:
        process.terminate()


def full_size_fields(size):
    leads = {f"{number}.grib2": 1 + number % LEADS for number in range(size.of(OUTPUTS))}
    keys = {name: downloads.key(RUN, lead) for name, lead in leads.items()}
    few, given = dict(list(keys.items())[:MOST_IN_TURN]), f"{len(leads)} outputs"
    # At two bytes a point, a field is as large as a packed one of HRRR's.
    with archive((600, 1000), {(RUN, lead) for lead in leads.values()}) as address:
        outputs = [
            ModelOutput(name, MODELS["hrrr"], RUN, lead * HOUR, frozenset(FIELDS), "", address)
            for name, lead in leads.items()
        ]
        download(outputs[:1], ours := Path("ours"))
        script = partial(downloads.fields, address)
        in_turn = size.peer(partial(script, few, "theirs", 1), len(keys) / len(few), repeats=1)
        threaded = size.peer(partial(script, keys, "theirs"))
        seconds, fetched = timed(lambda: download(outputs, ours), before=lambda: shutil.rmtree(ours))
        assert len(fetched.downloaded) == len(outputs)
        assert all((ours / path.name).read_bytes() == path.read_bytes() for path in Path("theirs").glob("*"))
        row = partial(Result, f"Download {len(FIELDS)} full-size fields of each output", given, seconds)
        note = f"the script is scaled from {len(few)} outputs" * (len(few) < len(keys))
        yield row("script, one at a time", in_turn, note=note)
        yield row(f"script, {downloads.THREADS} threads", threaded, note=f"{fetched.size / 1e6:,.0f} MB")
        yield Result("Find that all are there", given, timed(lambda: download(outputs, ours))[0])


def recipe(size):
    hours = 24 * DAYS[size.name]
    with archive((50, 50), [(RUN + (hour - 2) * HOUR, 2) for hour in range(hours)]) as address:
        last = RUN + (hours - 1) * HOUR
        Path("recipe.toml").write_text(RECIPE.format(fields=FIELDS, first=RUN, last=last, address=address))
        peer = Peer(
            f"script, {downloads.THREADS} threads", f"downloads.fetch {address} {RUN.date()} {hours} peer"
        )
        job = Job(
            "small fields, and sensors",
            "fetch recipe.toml",
            partial(sg.fetch, "recipe.toml"),
            (peer,),
            "data",
        )
        yield from run_jobs([job], f"{hours} outputs", size)


def run(size):
    os.environ["no_proxy"] = "127.0.0.1"
    for part in full_size_fields, recipe:
        with scratch_folder():
            yield from attempt(part, size)
