"""Scripts that fetch some fields of HRRR's files by byte range. They check nothing."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import httpx

THREADS = 16
WANTED = re.compile(":(GUST|TMP|GFLUX|DLWRF):surface:|:[UV]GRD:10 m above ground:")


def key(run, lead):
    return f"hrrr.{run:%Y%m%d}/conus/hrrr.t{run:%H}z.wrfsfcf{lead:02}.grib2"


def fields(address, keys, folder, threads=THREADS):
    """`keys` maps each file to write to its source. Connections are kept alive, and neighbours joined."""

    def one(name):
        url = f"{address}/{keys[name]}"
        lines = client.get(f"{url}.idx").text.splitlines()
        starts, spans = [int(line.split(":")[1]) for line in lines], []
        for at in (at for at, line in enumerate(lines) if WANTED.search(line)):
            start = spans.pop()[0] if spans and spans[-1][1] == starts[at] else starts[at]
            spans.append((start, starts[at + 1]))
        with Path(folder, name).open("wb") as file:
            for start, end in spans:
                file.write(client.get(url, headers={"Range": f"bytes={start}-{end - 1}"}).content)

    Path(folder).mkdir(exist_ok=True)
    with httpx.Client() as client, ThreadPoolExecutor(threads) as pool:
        list(pool.map(one, keys))


def fetch(address, first, hours, folder):
    """The 2-hour forecast of each hour, and the road sensors' readings."""
    start, end = (datetime.fromisoformat(first) + timedelta(hours=each) for each in (0, int(hours)))
    runs = [start + timedelta(hours=hour - 2) for hour in range(int(hours))]
    query = {"network": "IA_RWIS", "tz": "UTC", "sts": f"{start.isoformat()}Z", "ets": f"{end.isoformat()}Z"}
    with ThreadPoolExecutor(1) as pool:
        readings = pool.submit(httpx.get, f"{address}/cgi-bin/request/rwis.py", params=query)
        fields(address, {f"{run:%Y%m%d%H}.grib2": key(run, 2) for run in runs}, folder)
    Path(folder, "rwis.csv").write_bytes(readings.result().raise_for_status().content)
