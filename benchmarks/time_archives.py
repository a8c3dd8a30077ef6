"""Fetching fields by byte range, against a plain sequential script, from a server on loopback."""

import multiprocessing
import os
import re
import tempfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx

from stormgrove.archives import MODELS, ModelOutput, download
from stormgrove.grids import named_grid
from tests.builders.archive_server import HOUR, SURFACE, ArchiveServer, model_file

from .harness import Result, timed

OUTPUTS = {"small": 8, "usual": 48, "large": 480}
MOST_FOR_THE_PEER = 16
LATENCY = 0.05
RUN, LEADS = datetime(2024, 1, 5), 4
FIELDS = ("gust", "skin_temperature", "u_wind_10m", "v_wind_10m", "ground_heat_flux", "downward_longwave")


def serve(addresses):
    """In its own process, so that it takes no time from the client's threads."""
    server = ArchiveServer(LATENCY)
    # At two bytes a point, a field is as large as a packed one of HRRR's.
    server.grid = named_grid("hrrr").crop(slice(0, 600), slice(0, 1000))
    for lead in range(1, LEADS + 1):
        model_file(RUN, lead, False, server.grid)
    addresses.put(server.address)
    server.serve_forever()


@contextmanager
def archive():
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=serve, args=(addresses := context.Queue(),), daemon=True)
    process.start()
    try:
        yield addresses.get(timeout=120)
    finally:
        process.terminate()


def plain_script(outputs, folder):
    """One kept-alive connection, with neighbouring messages joined. It checks nothing."""
    wanted = re.compile("|".join(f":{SURFACE[name][0]}:" for name in FIELDS))
    with httpx.Client() as client:
        for each in outputs:
            url = f"{each.address}/{each.archive.keys(each.run, each.lead, '')[0]}"
            lines = client.get(f"{url}.idx").text.splitlines()
            starts, spans = [int(line.split(":")[1]) for line in lines], []
            for at in (at for at, line in enumerate(lines) if wanted.search(line)):
                start = spans.pop()[0] if spans and spans[-1][1] == starts[at] else starts[at]
                spans.append((start, starts[at + 1]))
            with (folder / each.path).open("wb") as file:
                for start, end in spans:
                    file.write(client.get(url, headers={"Range": f"bytes={start}-{end - 1}"}).content)


def run(size):
    os.environ["no_proxy"] = "127.0.0.1"
    count = OUTPUTS[size]
    with archive() as address, tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        theirs.mkdir()
        outputs = [
            ModelOutput(
                f"{n}.grib2", MODELS["hrrr"], RUN, (1 + n % LEADS) * HOUR, frozenset(FIELDS), "", address
            )
            for n in range(count)
        ]
        download(outputs[:1], Path(scratch, "warm"))
        part = outputs[:MOST_FOR_THE_PEER]
        peer = timed(lambda: plain_script(part, theirs), repeats=1)[0] * count / len(part)
        seconds, fetched = timed(lambda: download(outputs, ours), repeats=1)
        assert len(fetched.downloaded) == count
        assert all((ours / each.path).read_bytes() == (theirs / each.path).read_bytes() for each in part)
        note = f"{fetched.size / 1e6:,.0f} MB; {LATENCY * 1000:.0f} ms a request, and no limit on bandwidth"
        note += f"; the script was timed on {len(part)} and scaled" * (len(part) < count)
        job = f"Fetch {len(FIELDS)} fields from each of {count} outputs"
        yield Result(job, seconds, "sequential script", peer, target=2, note=note)
        yield Result(f"Find that all {count} are there", timed(lambda: download(outputs, ours))[0])
