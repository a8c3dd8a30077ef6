import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from stormgrove.archives import MODELS, ModelOutput, discard_others, download, still_to_fetch, utc_now, web
from stormgrove.archives.web import Mirror
from stormgrove.errors import InputError
from stormgrove.fields import FieldIndex, load_catalogue, scan
from stormgrove.fields.grib.messages import find_messages
from tests.builders.archive_server import HOUR, model_file

RUN = datetime(2024, 1, 5, 6)
KEY = "/hrrr.20240105/conus/hrrr.t06z.wrfsfcf02.grib2"


def output(server, *fields, lead=2, **changes):
    usual = ModelOutput(
        f"f{lead}.grib2", MODELS["hrrr"], RUN, lead * HOUR, frozenset(fields), "", server.address
    )
    return replace(usual, **changes)


def names(path):
    return sorted(record.name for record in scan(path))


def files(folder):
    return sorted(each.name for each in folder.iterdir() if each.name != ".fetch.lock")


def test_only_the_needed_messages_travel_and_the_last_arrives_whole(server, tmp_path):
    wanted = output(server, "wind_speed_10m", "max_updraft_helicity_0_3km", "infrared_brightness_temperature")
    folder = tmp_path / "mes données"
    fetched = download([wanted], folder)
    index = FieldIndex(folder / "f2.grib2")
    first = {name: index.read(name)[0, 0] for name in wanted.fields}
    assert first == {
        "wind_speed_10m": 5,
        "max_updraft_helicity_0_3km": 40,
        "infrared_brightness_temperature": 260,
    }
    assert len(index.records) == 4
    assert [each.path for each in server.asked] == [f"{KEY}.idx", KEY, KEY, KEY]
    assert sum(each.range.endswith("-") for each in server.asked[1:]) == 1
    assert (fetched.downloaded, fetched.size) == (["f2.grib2"], (folder / "f2.grib2").stat().st_size)


def test_a_second_fetch_asks_nothing_and_more_fields_are_added(server, tmp_path):
    download([output(server, "gust", "u_wind_10m")], tmp_path)
    server.asked.clear()
    assert download([output(server, "gust")], tmp_path).cached == ["f2.grib2"]
    assert not server.asked
    more = [output(server, "gust", "wind_speed_10m", "snow_depth")]
    assert still_to_fetch(more, tmp_path)
    download(more, tmp_path)
    assert names(tmp_path / "f2.grib2") == ["gust", "snow_depth", "u_wind_10m", "v_wind_10m"]
    assert len(server.asked) == 2
    assert still_to_fetch(more, tmp_path) == {}


def test_a_changed_definition_is_fetched_again(server, tmp_path):
    for idx, code in (("GUST", "0/2/22"), ("SNOD", "0/1/11")):
        entry = {"units": "1", "levels": ["surface"], "idx": [idx], "grib": [code]}
        catalogue = load_catalogue({"mine": entry})
        download([output(server, "mine", catalogue=catalogue)], tmp_path)
    assert FieldIndex(tmp_path / "f2.grib2", catalogue=catalogue).read("mine")[0, 0] == pytest.approx(0.1)


def test_the_second_file_of_an_output_supplies_what_the_first_lacks(server, tmp_path):
    wanted = [output(server, "temperature_700hPa", "temperature_950hPa", "echo_top")]
    assert download(wanted, tmp_path).lacking == {"echo_top": 1}
    assert names(tmp_path / "f2.grib2") == ["temperature_700hPa", "temperature_950hPa"]
    server.asked.clear()
    assert download(wanted, tmp_path).lacking == {"echo_top": 1}
    assert not server.asked


def test_a_field_that_a_new_run_lacks_so_far_is_asked_for_again(server, tmp_path):
    run = utc_now().replace(minute=0, second=0, microsecond=0)
    key = "/" + MODELS["hrrr"].keys(run, 2 * HOUR, "")[0]
    server.files[f"{key}.idx"] = b"".join(model_file(run, 2)[1].splitlines(keepends=True)[:2])
    server.fail("wrfprs", 404, times=1)
    wanted = [output(server, "gust", "snow_depth", run=run)]
    assert list(download(wanted, tmp_path).absent) == ["f2.grib2"]
    assert names(tmp_path / "f2.grib2") == ["gust"]
    assert download(wanted, tmp_path).lacking == {"snow_depth": 1}
    server.files.clear()
    download(wanted, tmp_path)
    assert names(tmp_path / "f2.grib2") == ["gust", "snow_depth"]


@pytest.mark.parametrize("edit", ["own", "longer", "same size"])
def test_a_users_file_is_never_overwritten(server, tmp_path, edit):
    path = tmp_path / "f2.grib2"
    if edit != "own":
        download([output(server, "gust")], tmp_path)
    path.write_bytes(mine := b"x" * (path.stat().st_size if edit == "same size" else 1000))
    assert download([output(server, "gust", "snow_depth")], tmp_path).own == ["f2.grib2"]
    assert path.read_bytes() == mine


@pytest.mark.parametrize(
    ("pattern", "fault", "message"),
    [
        ("idx", "stale", "no whole gust at byte"),
        ("idx", "swapped", "does not hold gust"),
        ("idx", "apology", "unreadable, and begins 'Sorry"),
        ("grib2$", "apology", "no whole gust"),
        ("grib2$", "cut", "no whole answer"),
        *(("grib2$", status, f"answered {status}") for status in (302, 429, 500, 503)),
    ],
)
def test_a_fault_is_retried_and_if_it_lasts_nothing_is_kept(server, tmp_path, pattern, fault, message):
    # An apology in place of a range is followed by a request for the whole file.
    server.fail(pattern, fault, times=8 if (pattern, fault) == ("grib2$", "apology") else 4)
    assert message in download([output(server, "gust")], tmp_path).failed["f2.grib2"]
    assert files(tmp_path) == []
    assert download([output(server, "gust")], tmp_path).downloaded == ["f2.grib2"]
    assert FieldIndex(tmp_path / "f2.grib2").read("gust")[0, 0] == 8


def test_a_failed_addition_leaves_the_file_as_it_was(server, tmp_path):
    download([output(server, "gust")], tmp_path)
    server.fail("idx", "stale")
    assert download([output(server, "gust", "snow_depth")], tmp_path).failed
    assert download([output(server, "gust")], tmp_path).cached
    assert names(tmp_path / "f2.grib2") == ["gust"]


def test_a_server_that_ignores_range_is_read_once(server, tmp_path):
    server.fail("grib2$", "no ranges")
    fields = ["gust", "infrared_brightness_temperature", "snow_depth"]
    download([output(server, *fields), output(server, "gust", lead=3)], tmp_path)
    assert (names(tmp_path / "f2.grib2"), names(tmp_path / "f3.grib2")) == (fields, ["gust"])
    assert sum(not each.range and each.path.endswith("grib2") for each in server.asked) == 2


def test_the_ranges_of_a_file_are_asked_for_together_and_kept_in_order(server, tmp_path, monkeypatch):
    fields, content = ["gust", "snow_depth", "infrared_brightness_temperature"], server.content
    together = threading.Barrier(len(fields), timeout=10)

    def once_all_have_asked(path, query):
        if path == KEY:
            together.wait()
        return content(path, query)

    monkeypatch.setattr(server, "content", once_all_have_asked)
    assert download([output(server, *fields)], tmp_path).downloaded
    assert [record.name for record in scan(tmp_path / "f2.grib2")] == fields


def test_closing_ends_the_wait_for_ranges_that_were_not_yet_asked_for(server, monkeypatch):
    monkeypatch.setattr(web, "RANGES_AT_ONCE", 1)
    connections, closed = web.Web(), threading.Event()
    with connections.side_by_side(Mirror(server.address), closed.wait, [10, 10]) as results:
        connections.close()
        closed.set()
        with pytest.raises(CancelledError):
            list(results)


def test_a_paced_host_is_asked_for_no_more_ranges_after_a_refusal(server, tmp_path, monkeypatch):
    monkeypatch.setitem(web.SECONDS_BETWEEN_REQUESTS, "127.0.0.1", 0.001)
    server.fail("grib2$", 403)
    assert download([output(server, "gust", "snow_depth", "ground_heat_flux")], tmp_path).failed
    assert len(server.asked) == 2


def mirrored(server, *keeps):
    mirrors = tuple(Mirror(f"{server.address}/{number}", each) for number, each in enumerate(keeps))
    for name, content in zip((KEY, f"{KEY}.idx"), model_file(RUN, 2), strict=True):
        server.files |= {f"/{number}{name}": content for number in range(len(keeps))}
    return output(server, "gust", archive=replace(MODELS["hrrr"], mirrors=mirrors), address=None)


@pytest.mark.parametrize("fault", [404, 403, 503, "stale"])
def test_the_next_mirror_serves_what_the_first_cannot(server, tmp_path, fault):
    server.fail("^/0/.*idx", fault)
    assert download([mirrored(server, None, None)], tmp_path).downloaded
    assert server.asked[-1].path == f"/1{KEY}"


def test_a_mirror_of_recent_runs_is_not_asked_for_old_ones(server, tmp_path):
    server.fail("^/0/", 404)
    assert "not there" in download([mirrored(server, None, timedelta(days=2))], tmp_path).absent["f2.grib2"]
    assert "last few days" in download([mirrored(server, timedelta(days=2))], tmp_path).absent["f2.grib2"]
    assert len(server.asked) == 1


def test_requests_keep_to_the_hosts_rate_across_threads(server, tmp_path, monkeypatch):
    monkeypatch.setitem(web.SECONDS_BETWEEN_REQUESTS, "127.0.0.1", 0.03)
    start = web.time.monotonic()
    download([output(server, "gust", lead=lead) for lead in range(5)], tmp_path)
    arrivals = np.sort([each.at for each in server.asked]) - start
    assert (arrivals >= 0.03 * np.arange(10)).all()


def test_retry_after_is_obeyed(server, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "LONGEST_PAUSE", 0.1)
    server.fail("idx", 429, times=1, retry_after=30)
    assert download([output(server, "gust")], tmp_path).downloaded
    assert server.asked[1].at - server.asked[0].at >= 0.1


def test_a_dead_server_is_given_up(server, tmp_path, monkeypatch):
    monkeypatch.setattr("stormgrove.archives.downloads.FILES_AT_ONCE", 1)
    server.fail("", 503)
    assert len(download([output(server, "gust", lead=lead) for lead in range(40)], tmp_path).failed) == 40
    assert len(server.asked) == 5 * 3


def test_a_fetch_killed_between_note_and_file_resumes(server, tmp_path, monkeypatch):
    download([output(server, "gust")], tmp_path)
    rename = Path.replace

    def fail_for_the_file(path, target):
        if target.name == "f2.grib2":
            raise OSError(28, "No space left on device")
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", fail_for_the_file)
        download([output(server, "gust", "snow_depth")], tmp_path)
    (tmp_path / ".partial-0123abcd-f2.grib2").write_bytes(b"GRIB")
    download([output(server, "gust", "snow_depth")], tmp_path)
    assert names(tmp_path / "f2.grib2") == ["gust", "snow_depth"]
    assert files(tmp_path) == [".f2.grib2.fetched", "f2.grib2"]


def test_two_fetches_at_once_both_get_their_fields(server, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: download([output(server, name)], tmp_path), ["gust", "snow_depth"]))
    assert names(tmp_path / "f2.grib2") == ["gust", "snow_depth"]


def test_discarding_spares_the_users_files(server, tmp_path):
    old, new = output(server, "gust", path="old/f2.grib2"), output(server, "gust", lead=3)
    download([old, new], tmp_path)
    (tmp_path / "mine.grib2").write_bytes(b"mine")
    discard_others([new], tmp_path)
    assert files(tmp_path) == [".f3.grib2.fetched", "f3.grib2", "mine.grib2"]
    (tmp_path / "f3.grib2").write_bytes(b"changed")
    discard_others([], tmp_path)
    assert (tmp_path / "f3.grib2").read_bytes() == b"changed"


def test_an_inventory_has_a_limit(server, tmp_path, monkeypatch):
    monkeypatch.setattr("stormgrove.archives.model_output.LARGEST_INVENTORY", 100)
    assert "over the limit" in download([output(server, "gust")], tmp_path).failed["f2.grib2"]


@pytest.mark.parametrize(
    ("archive", "member", "run", "key"),
    [
        ("rrfs", "", RUN, "rrfs.20240105/06/rrfs.t06z.2dfld.3km.f002.conus.grib2"),
        (
            "rrfs_members",
            "m003",
            RUN,
            "rrfsens.20240105/06/m003/rrfs.t06z.m003.2dfldnomads.3km.f002.conus.grib2",
        ),
        ("nam", "", RUN, "nam.20240105/nam.t06z.awphys02.tm00.grib2"),
        ("nam_nest", "", RUN, "nam.20240105/nam.t06z.conusnest.hiresf02.tm00.grib2"),
        ("gfs", "", RUN, "gfs.20240105/06/atmos/gfs.t06z.pgrb2.0p25.f002"),
        ("gfs", "", datetime(2021, 3, 1), "gfs.20210301/00/gfs.t00z.pgrb2.0p25.f002"),
        ("hiresw", "nssl", datetime(2024, 1, 5), "hiresw.20240105/hiresw.t00z.arw_5km.f02.conusmem2.grib2"),
    ],
)
def test_each_archives_paths(server, tmp_path, archive, member, run, key):
    assert download(
        [output(server, "gust", archive=MODELS[archive], member=member, run=run)], tmp_path
    ).downloaded
    assert [each.path for each in server.asked] == [f"/{key}.idx", f"/{key}"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path": "../f2.grib2"}, "outside"),
        ({"archive": MODELS["nam"]}, "was fetched as hrrr"),
        ({"archive": MODELS["hiresw"], "member": "nsl"}, "Did you mean 'nssl'"),
        ({"archive": MODELS["gfs"], "run": RUN + HOUR}, "no run at 07:00"),
        ({"run": RUN + HOUR, "lead": 19}, "its last is 18"),
        ({"address": "mirror/hrrr"}, "not a base address"),
    ],
)
def test_impossible_requests_are_refused_before_any_is_sent(server, tmp_path, changes, message):
    download([output(server, "gust")], tmp_path)
    server.asked.clear()
    with pytest.raises(InputError, match=message):
        download([output(server, "gust", **changes)], tmp_path)
    assert not server.asked


@pytest.mark.parametrize(
    ("file", "line", "name"),
    [
        ("hrrr_2023072206_f01_tsfc", "TMP:surface:1 hour fcst", "skin_temperature"),
        ("hrrr_2026030100_f00_maxuvv", "MAXUVV:100-1000 mb above ground:0-0 day max fcst", "max_updraft"),
        ("hrrr_2020121400_f12_apcp", "APCP:surface:0-12 hour acc fcst", "precipitation"),
    ],
)
def test_real_messages_pass_the_checks_unchanged(server, tmp_path, real_data, file, line, name):
    content = (real_data / "grib" / f"{file}.grib2").read_bytes()
    run, lead = datetime.strptime(file[5:15], "%Y%m%d%H"), int(file[17:19])
    key = "/" + MODELS["hrrr"].keys(run, lead * HOUR, "")[0]
    server.files = {key: content, f"{key}.idx": f"1:0:d={file[5:15]}:{line}:\n".encode()}
    assert download([output(server, name, run=run, lead=lead, path="real.grib2")], tmp_path).downloaded
    assert (tmp_path / "real.grib2").read_bytes() == content[: int.from_bytes(content[8:16])]


def test_nams_two_winds_in_one_message(server, tmp_path, real_data):
    whole = real_data / "grib" / "nam_2018091700_f00_grid211.grib2"
    content, run = whole.read_bytes(), datetime(2018, 9, 17)
    second = next(
        each for each in find_messages(whole) if each.product[9:11] == b"\2\3" and each.product[22] == 103
    )
    start = content.rindex(b"GRIB", 0, second.data[0])
    lines = [("5.1", start, "UGRD"), ("5.2", start, "VGRD"), ("6", second.data[1] + 4, "POT")]
    key = "/nam.20180917/nam.t00z.awphys00.tm00.grib2"
    inventory = "".join(f"{n}:{at}:d=2018091700:{name}:10 m above ground:anl:\n" for n, at, name in lines)
    server.files = {key: content, f"{key}.idx": inventory.encode()}
    download([output(server, "wind_speed_10m", archive=MODELS["nam"], run=run, lead=0)], tmp_path)
    assert names(tmp_path / "f0.grib2") == ["u_wind_10m", "v_wind_10m"]
    speeds = [FieldIndex(each).read("wind_speed_10m") for each in (tmp_path / "f0.grib2", whole)]
    np.testing.assert_array_equal(*speeds)
