import re
from contextlib import suppress
from datetime import datetime, timedelta

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stormgrove.archives.inventory import Entry, adjoining, read_inventory, stored_as
from stormgrove.archives.web import DamagedError
from stormgrove.fields import load_catalogue

RUN = datetime(2025, 8, 1)


def inventory(text, lead, run=RUN):
    return read_inventory(text, run, timedelta(hours=lead), load_catalogue())


def lines(*wordings):
    return "".join(f"{at + 1}:{100 * at}:d=2025080100:{each}\n" for at, each in enumerate(wordings))


def test_name_level_and_time_are_matched_together():
    found = inventory(
        lines(
            "TMP:2 m above ground:23 hour fcst:",
            "TMP:2 m above ground:24 hour fcst:",
            "DSWRF:surface:18-24 hour ave fcst:",
            "DSWRF:surface:24 hour fcst:",
            "APCP:surface:0-1 day acc fcst:",
            "APCP:surface:23-24 hour acc fcst:ENS=+1",
            "APCP:surface:21-24 hour acc fcst:prob >12.7:prob fcst 0/10",
            "var discipline=0 center=7 local_table=1 parmcat=7 parm=199:"
            "3000-0 m above ground:23-24 hour max fcst:",
        ),
        24,
    )
    assert [entry for own in found.values() for entry in own] == [
        ("temperature_2m", 0, 100, 200),
        ("mean_downward_shortwave", 360, 200, 300),
        ("downward_shortwave", 0, 300, 400),
        ("precipitation", 1440, 400, 500),
        ("precipitation", 60, 500, 600),
        ("max_updraft_helicity_0_3km", 60, 700, None),
    ]


def test_winds_that_share_a_message_are_fetched_once():
    found = inventory(
        "5.1:40:d=2025080100:UGRD:10 m above ground:anl:\n5.2:40:d=2025080100:VGRD:10 m above ground:anl:\n"
        "6:90:d=2025080100:GUST:surface:anl:\n",
        0,
    )
    entries = [each for name in stored_as("wind_speed_10m", found) for each in found[name]]
    assert len(entries) == 2
    assert [[each[2:] for each in run] for run in adjoining(entries)] == [[(40, 90)]]


def test_offsets_that_wrapped_round_in_32_bits():
    text = f"1:{2**31 - 10}:d=2025080100:GUST:surface:anl:\n2:{-(2**31) + 30}:d=2025080100:TMP:surface:anl:"
    assert inventory(text, 0)["gust"] == [("gust", 0, 2**31 - 10, 2**31 + 30)]


@pytest.mark.parametrize("text", ["", "<html>Over rate limit</html>", "1:0:d=2025073100:GUST:surface:anl:"])
def test_other_text_is_no_inventory(text):
    with pytest.raises(DamagedError):
        inventory(text, 0)


@given(st.sets(st.integers(0, 30)))
def test_requests_cover_the_chosen_messages_and_no_others(chosen):
    runs = adjoining(Entry("gust", 0, at, at + 1) for at in chosen)
    assert [at for run in runs for at in range(run[0].start, run[-1].end)] == sorted(chosen)
    assert len(runs) == sum(at - 1 not in chosen for at in chosen)


# The message numbers were read from the inventories.
@pytest.mark.parametrize(
    ("file", "lead", "expected"),
    [
        (
            "hrrr_2025080100_wrfsfcf24.idx",
            24,
            {"skin_temperature": "64", "precipitation": "84 90", "total_cloud_cover": "119"}
            | {"max_updraft_helicity_2_5km": "45", "infrared_brightness_temperature": "173"}
            | {"downward_shortwave": "126", "top_soil_temperature": "", "u_wind_950hPa": ""},
        ),
        ("hrrr_2023120100_wrfsfcf00.idx", 0, {"precipitation": "84", "total_cloud_cover": "116"}),
        (
            "gfs_2025080100_0p25_f007.idx",
            7,
            {"precipitation": "596 597", "total_cloud_cover": "636", "mean_downward_shortwave": "653"}
            | {"downward_shortwave": "", "max_updraft_helicity_2_5km": ""},
        ),
        (
            "hiresw_arw_2026081000_2p5km_f24.idx",
            24,
            {"temperature_2m": "40", "wind_speed_10m": "43 44", "surface_pressure": "45", "max_updraft": "18"}
            | {"best_lifted_index": "8", "precipitation": "11 15 51 53 55", "relative_humidity_2m": "2"},
        ),
        (
            "nam_2026081200_awip3d_f01.idx",
            1,
            {"downward_shortwave": "529", "mean_downward_shortwave": "524", "u_wind_level1": "13.1 13.2"},
        ),
        ("rrfs_2024020118_prslevf04.inv", 4, {"downward_shortwave": "914", "precipitation": "819 820"}),
        ("href_2026081000_mean_f24.idx", 24, {"surface_cape": ""}),
    ],
)
def test_selections_in_real_inventories(real_data, file, lead, expected):
    text = (real_data / "idx" / file).read_text()
    found = inventory(text, lead, datetime.strptime(re.search(r"\d{10}", file)[0], "%Y%m%d%H"))
    numbered = [line.split(":")[:2] for line in text.splitlines()]
    for name, numbers in expected.items():
        starts = {entry.start % 2**32 for each in stored_as(name, found) for entry in found[each]}
        assert [number for number, start in numbered if int(start) % 2**32 in starts] == numbers.split(), name


@pytest.mark.parametrize("lead", [0, 1, 24, 48])
def test_hrrr_has_the_studies_fields_at_every_kind_of_lead(real_data, lead):
    offered = {}
    for product in ("wrfsfc", "wrfprs"):
        table = pd.read_csv(real_data / "idx" / f"hrrr_conus_{product}_f00-48_inventory.csv.gz")
        rows = table[table["forecast_hour"] == lead].itertuples()
        offered[product] = inventory(
            lines(*(f"{r.variable}:{r.level}:{r.forecast_valid}:" for r in rows)), lead
        )
    surface = [
        "skin_temperature",
        "dewpoint_2m",
        "wind_speed_10m",
        "friction_velocity",
        "roughness_length",
        "vegetation_type",
        "ground_heat_flux",
        "upward_longwave",
        "visible_beam_flux",
        "low_cloud_cover",
        "gust",
        "boundary_layer_height",
        "echo_top",
        "max_updraft_helicity_0_3km",
        "max_updraft",
        "max_downdraft",
        "max_reflectivity_1000m",
        "most_unstable_cape",
        "storm_relative_helicity_0_1km",
        "u_storm_motion",
        "u_shear_0_6km",
        "condensation_level_height",
        "lifted_index",
        "precipitable_water",
        "sea_level_pressure",
        "temperature_700hPa",
        "terrain_height",
        "precipitation",
    ]
    assert [name for name in surface if not stored_as(name, offered["wrfsfc"])] == []
    for name in ("top_soil_temperature", "wind_speed_950hPa", "height_925hPa"):
        assert not stored_as(name, offered["wrfsfc"]) and stored_as(name, offered["wrfprs"])


PIECES = ["", ":", "\n", "-", ".", " ", "9" * 12, "9" * 5000, "٣", "\0", "anl", "day", "d=", "ENS="]


@given(st.lists(st.tuples(st.integers(0, 170), st.integers(0, 3), st.sampled_from(PIECES)), max_size=3))
@example([(2, 1, "9" * 5000)])
@example([(30, 1, "9" * 20)])
def test_a_damaged_inventory_is_refused_or_gives_ranges_in_order(edits):
    text = lines("GUST:surface:2 hour fcst:", "APCP:surface:1-2 hour acc fcst:", "TMP:surface:120 min fcst:")
    for start, removed, piece in edits:
        text = text[:start] + piece + text[start + removed :]
    with suppress(DamagedError):
        for entry in (each for own in inventory(text, 2).values() for each in own):
            assert entry.window_minutes >= 0
            assert entry.end is None or 0 <= entry.start < entry.end
