"""A server on loopback that plays the archives, and their faults. Its weather is simulated."""

import io
import json
import re
import tempfile
import threading
import time
import zipfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
import numpy as np

from stormgrove.archives import web
from stormgrove.fields import GribField, load_catalogue, write_grib
from stormgrove.fields.grib.messages import load_eccodes
from stormgrove.grids import Grid

HOUR = timedelta(hours=1)
GRID = Grid.from_axes(np.arange(40.0, 44.0), np.arange(-96.0, -91.0))
# In HRRR's order and wording: each field's place in an inventory, and its usual value.
SURFACE = {
    "composite_reflectivity": ("REFC:entire atmosphere", 10),
    "gust": ("GUST:surface", 8),
    "temperature_700hPa": ("TMP:700 mb", 265),
    "max_updraft_helicity_2_5km": ("MXUPHL:5000-2000 m above ground", 100),
    "max_updraft_helicity_0_3km": ("MXUPHL:3000-0 m above ground", 40),
    "skin_temperature": ("TMP:surface", 271),
    "snow_depth": ("SNOD:surface", 0.1),
    "temperature_2m": ("TMP:2 m above ground", 272),
    "dewpoint_2m": ("DPT:2 m above ground", 268),
    "u_wind_10m": ("UGRD:10 m above ground", 3),
    "v_wind_10m": ("VGRD:10 m above ground", 4),
    "precipitation": ("APCP:surface", 1),
    "roughness_length": ("SFCR:surface", 0.2),
    "friction_velocity": ("FRICV:surface", 0.3),
    "sensible_heat_flux": ("SHTFL:surface", 10),
    "latent_heat_flux": ("LHTFL:surface", 10),
    "ground_heat_flux": ("GFLUX:surface", 20),
    "vegetation_type": ("VGTYP:surface", 12),
    "low_cloud_cover": ("LCDC:low cloud layer", 50),
    "middle_cloud_cover": ("MCDC:middle cloud layer", 20),
    "high_cloud_cover": ("HCDC:high cloud layer", 10),
    "downward_shortwave": ("DSWRF:surface", 100),
    "downward_longwave": ("DLWRF:surface", 250),
    "upward_longwave": ("ULWRF:surface", 300),
    "infrared_brightness_temperature": ("SBT114:top of atmosphere", 260),
}
ALOFT = {"temperature_700hPa": ("TMP:700 mb", 265), "temperature_950hPa": ("TMP:950 mb", 270)}
_OUTPUT = re.compile(
    r"/[a-z]+\.(\d{8})/.*?\.t(\d\d)z\..*?(\d{2,3})(?:\.tm00|\.conus|\.conusmem2)?(?:\.grib2)?(\.idx)?"
)
_SECOND_FILE = re.compile("wrfprs|prslev|awip12")
SPC_HEADER = "Time,{},Location,County,State,Lat,Lon,Comments\n"


def grib_bytes(field):
    with tempfile.TemporaryDirectory() as folder:
        write_grib(path := Path(folder) / "field.grib2", [field])
        return path.read_bytes()


@cache
def model_file(run, lead, aloft=False, grid=GRID):
    """The bytes of an output, and its inventory. The first point of each field has its usual value."""
    fields, slope = ALOFT if aloft else SURFACE, 1 + np.linspace(0, 0.004, grid.size).reshape(grid.shape)
    written = [
        GribField(name, value * slope ** (name != "vegetation_type"), grid, run, run + lead * HOUR)
        for name, (_, value) in fields.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_grib(path := Path(folder) / "output.grib2", written)
        content = path.read_bytes()
    lines, offset = [], 0
    for number, (name, (wording, _)) in enumerate(fields.items(), 1):
        statistic = {"sum": "acc", "max": "max"}.get(load_catalogue()[name].statistic)
        when = (
            f"{max(lead - 1, 0)}-{lead} hour {statistic} fcst"
            if statistic
            else f"{lead} hour fcst"
            if lead
            else "anl"
        )
        lines.append(f"{number}:{offset}:d={run:%Y%m%d%H}:{wording}:{when}:\n")
        offset += int.from_bytes(content[offset + 8 : offset + 16])
    return content, "".join(lines).encode()


def _hours(query):
    start, end = (datetime.fromisoformat(query[key][0].removesuffix("Z")) for key in ("sts", "ets"))
    first = start.replace(minute=0, second=0) + HOUR * bool(start.minute or start.second)
    return [first + HOUR * count for count in range((end - first) // HOUR + 1)]


def _iem(service, query):
    """It takes only requests that say their zone, as Chicago time would otherwise be meant."""
    if not (query["sts"][0].endswith("Z") and query["ets"][0].endswith("Z") and query["tz"] == ["UTC"]):
        return 422, b"Times need a zone."
    if len(hours := _hours(query)) > 24 * 400:
        return 422, b"Too many station-years. Reduce the size of the request."
    named = query.get("station") or query.get("stations", ["_ALL"])
    network = query.get("network", [""])[0]
    stations = (
        []
        if network.startswith("XX")
        else [f"{network[:2]}1", f"{network[:2]}2"]
        if named == ["_ALL"]
        else named
    )
    rows = [
        f"{station},{hour:%Y-%m-%d %H:%M},{-95 + number},{41 + number},"
        f"{28 + (hour.hour + number) % 9},{20 + hour.hour}\n"
        for hour in hours
        for number, station in enumerate(stations)
    ]
    if service == "rwis" and not rows:
        return 200, b"Sorry, no results found for query!"
    header = (
        "station,obtime,longitude,latitude,tfs0,tmpf\n"
        if service == "rwis"
        else "station,valid,lon,lat,gust,sknt\n"
    )
    return 200, "".join([header, *rows]).encode()


def _zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def _observations(path):
    if found := re.fullmatch(r"/climo/reports/\d{6}_rpts(?:_filtered)?(?:_(hail|wind|torn))?\.csv", path):
        sections = {"torn": ("F_Scale", "UNK"), "wind": ("Speed", "70"), "hail": ("Size", "175")}
        return "".join(
            SPC_HEADER.format(column) + f"0152,{size},Ames,Story,IA,42.03,-93.62,Simulated\n"
            for hazard, (column, size) in sections.items()
            if found[1] in (None, hazard)
        ).encode()
    if path == "/wcm/data/1955-2024_hail.csv.zip":
        return _zipped(
            "1955-2024_hail.csv",
            "om,yr,mo,dy,date,time,tz,st,stf,stn,mag,inj,fat,loss,closs,slat,slon,elat,elon,len,wid,ns,sn,sg,f1,f2,f3,f4\n"
            "1,2024,1,5,2024-01-05,20:30:00,3,IA,19,1,1.75,0,0,0,0,42.03,-93.62,0,0,0,0,0,0,0,169,0,0,0\n",
        )
    if found := re.fullmatch(r"/(\d{4})/(\w{11})\.csv", path):
        return (
            "STATION,DATE,SOURCE,LATITUDE,LONGITUDE,ELEVATION,NAME,REPORT_TYPE,CALL_SIGN,QUALITY_CONTROL,WND,TMP,OC1\n"
            f'{found[2]},{found[1]}-01-05T12:00:00,7,42.0,-93.6,290,AMES,FM-15,KAMW,V020,"270,5,N,0051,5","+0010,5","0118,5"\n'
        ).encode()
    if found := re.fullmatch(r"/hourly/access/by-year/(\d{4})/psv/GHCNh_(\w{11})_\1\.psv", path):
        return (
            "STATION|Station_name|DATE|LATITUDE|LONGITUDE|wind_speed|wind_gust|wind_gust_Quality_Code|wind_gust_Report_Type\n"
            f"{found[2]}|AMES|{found[1]}-01-05T12:00:00|42.0|-93.6|5.1|11.8|5|FM15\n"
        ).encode()
    return None


def era5_answer(request):
    """GRIB1 as the Climate Data Store sends it, with every variable on every level at every time."""
    eccodes, messages = load_eccodes(), []
    north, west, south, east = request["area"]
    for variable in request["variable"]:
        code = next(
            each.ecmwf[0] for each in load_catalogue().definitions.values() if each.era5[:1] == (variable,)
        )
        for level in request.get("pressure_level", [None]):
            handle = eccodes.codes_grib_new_from_samples(f"regular_ll_{'pl' if level else 'sfc'}_grib1")
            corners = {
                "latitudeOfFirst": north,
                "longitudeOfFirst": west,
                "latitudeOfLast": south,
                "longitudeOfLast": east,
            }
            keys = {f"{name}GridPointInDegrees": float(value) for name, value in corners.items()}
            keys |= {"Ni": 2, "Nj": 2, "paramId": code, **({"level": int(level)} if level else {})}
            keys |= {
                "iDirectionIncrementInDegrees": float(east - west),
                "jDirectionIncrementInDegrees": float(north - south),
            }
            for key, value in keys.items():
                eccodes.codes_set(handle, key, value)
            eccodes.codes_set_values(handle, np.full(4, 270.0))
            for day in request["day"]:
                for clock in request["time"]:
                    eccodes.codes_set(handle, "dataDate", int(request["year"][0] + request["month"][0] + day))
                    eccodes.codes_set(handle, "dataTime", int(clock.replace(":", "")))
                    messages.append(eccodes.codes_get_message(handle))
            eccodes.codes_release(handle)
    return b"".join(messages)


@dataclass
class Fault:
    pattern: str
    kind: str | int
    """A status, "cut", "apology", "no ranges", or for an inventory "stale" (7 bytes out) or "swapped"."""
    times: float = float("inf")
    retry_after: int | None = None


@dataclass
class Asked:
    path: str
    query: dict
    range: str | None
    at: float


class ArchiveServer(ThreadingHTTPServer):
    """It has every run and station. `files` replaces paths, `fail` plays faults, and `asked` is its log."""

    request_queue_size = 64

    def __init__(self, latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self.latency = f"http://127.0.0.1:{self.server_port}", latency
        self.files, self.faults, self.asked, self.orders = {}, [], [], []
        self.is_published = lambda run, lead: True
        self.grid, self.lock = GRID, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may hang up once it has what it needs."""

    def fail(self, *fault, **more):
        self.faults.append(Fault(*fault, **more))

    def fault_for(self, path):
        with self.lock:
            for fault in self.faults:
                if fault.times and re.search(fault.pattern, path):
                    fault.times -= 1
                    return fault
        return Fault("", "")

    def content(self, path, query):
        if path in self.files:
            return 200, self.files[path]
        if found := _OUTPUT.fullmatch(path):
            run = datetime.strptime(found[1] + found[2], "%Y%m%d%H")
            lead = int(found[3][-2:] if "awip12" in path else found[3])
            if self.is_published(run, lead):
                return 200, model_file(run, lead, bool(_SECOND_FILE.search(path)), self.grid)[bool(found[4])]
        if found := re.fullmatch(r"/cgi-bin/request/(asos|rwis)\.py", path):
            return _iem(found[1], query)
        if path.startswith("/api/"):
            return 200, self._climate_data_store(path)
        content = _observations(path)
        return (200, content) if content else (404, b"<Error><Code>NoSuchKey</Code></Error>")

    def _climate_data_store(self, path):
        links = {}
        reply = {"id": path.rpartition("/")[2], "status": "successful", "metadata": {}}
        if found := re.search(r"/jobs/(\d+)(/results|/file)?$", path):
            job, answer = f"{self.address}/api/retrieve/v1/jobs/{found[1]}", self.orders[int(found[1])][2]
            if found[2] == "/file":
                return answer
            reply["asset"] = {
                "value": {"href": f"{job}/file", "file:size": len(answer), "type": "application/x-grib"}
            }
            links = {"monitor": job, "results": f"{job}/results"}
        return json.dumps(
            reply | {"links": [{"rel": rel, "href": href} for rel, href in links.items()]}
        ).encode()


def _with_fault(kind, content):
    if kind == "apology":
        return b"Sorry, the service is down for maintenance. Please try again later.\n"
    if kind == "stale":
        return re.sub(rb"(?m)^([\d.]+):(\d+)", lambda line: b"%s:%d" % (line[1], int(line[2]) + 7), content)
    if kind == "swapped":
        lines = [line.split(b":", 2) for line in content.splitlines(keepends=True)]
        return b"".join(
            b":".join([*one[:2], other[2]]) for one, other in zip(lines, reversed(lines), strict=True)
        )
    return content


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.asked.append(
            asked := Asked(url.path, parse_qs(url.query), self.headers["Range"], time.monotonic())
        )
        time.sleep(server.latency)
        fault = server.fault_for(url.path)
        if isinstance(fault.kind, int):
            return self.answer(
                fault.kind, b"Not now.", {"Retry-After": fault.retry_after} if fault.retry_after else {}
            )
        status, content = server.content(asked.path, asked.query)
        content, headers = _with_fault(fault.kind, content), {}
        if status == 200 and asked.range and fault.kind not in ("no ranges", "apology"):
            first, last = asked.range.removeprefix("bytes=").split("-")
            start, end = int(first), min(int(last or len(content)) + 1, len(content))
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(content)}"
            status, content = 206 if start < end else 416, memoryview(content)[start:end]
        self.answer(status, content, headers, cut=fault.kind == "cut")

    def do_POST(self):
        server, request = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"],
        )
        fault = server.fault_for(self.path)
        if isinstance(fault.kind, int):
            return self.answer(fault.kind, json.dumps({"title": "required licences not accepted"}).encode())
        with server.lock:
            server.orders.append(
                (self.path.split("/")[-2], request, _with_fault(fault.kind, era5_answer(request)))
            )
            job = len(server.orders) - 1
        self.answer(*server.content(f"/api/retrieve/v1/jobs/{job}", {}))

    def answer(self, status, content, headers=None, cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection = cut


def guarded_server(monkeypatch):
    """The server, with retries that do not wait. A request for any other host fails before it is sent."""
    send = httpx.HTTPTransport.handle_request

    def only_loopback(transport, request):
        assert request.url.host == "127.0.0.1", f"a test tried to reach {request.url}"
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", only_loopback)
    monkeypatch.setattr(web, "RETRY_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ArchiveServer() as running:
        monkeypatch.setenv("CDSAPI_URL", f"{running.address}/api")
        monkeypatch.setenv("CDSAPI_KEY", "test-key")
        yield running
