"""However a file is damaged, each row is kept or counted, or the file is refused by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormgrove.errors import InputError
from stormgrove.observations import KINDS, read_observations
from tests.builders.isd import isd_record

SOUND = {
    "isd": "".join(
        isd_record(f"202001010{hour}54", extra="OC101505", remarks="PK WND 18047/39") for hour in range(3)
    ),
    "daily": "Time,Speed,Location,County,State,Lat,Lon,Comments\n"
    + "0152,65,Town,Some,OK,34.94,-95.77,Down\n" * 3,
    "database": "yr,mo,dy,time,tz,mag,slat,slon,mt\n" + "2011,4,27,20:30:00,3,55,33.1,-87.2,EG\n" * 3,
    "asos": "station,valid,sknt,gust,metar\n" + "JFK,2020-08-04 14:54,25.00,39.00,KJFK 041454Z\n" * 3,
}
PIECES = [
    b"",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b" ",
    b"-",
    b"9",
    b"99999999",
    b"e999",
    b"OC1",
    b"REM",
    b"\xff",
    "٣".encode(),
    b"\0",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 5, 500]), st.sampled_from(PIECES)),
    min_size=1,
    max_size=4,
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SOUND)
@given(edits=EDITS)
def test_damage_never_gives_a_crash_or_an_impossible_value(tmp_path_factory, form, edits):
    data, path = bytearray(SOUND[form].encode()), tmp_path_factory.getbasetemp() / "240426_rpts.csv"
    for place, removed, piece in edits:
        start = int(place * len(data))
        data[start : start + removed] = piece
    path.write_bytes(data)
    try:
        frame = read_observations(path, peaks=True)
    except InputError as error:
        assert str(path) in str(error)
        return
    assert frame["time"].notna().all()
    assert not ((frame["latitude"].abs() > 90) | (frame["longitude"].abs() > 180)).any()
    for kind, value in zip(frame["kind"], frame["value"], strict=True):
        assert not (value < KINDS[kind].low or value > KINDS[kind].high)


@pytest.mark.filterwarnings("error")
def test_an_infinite_magnitude_is_unreadable(read):
    frame = read(SOUND["database"].replace(",55,", ",5e999,", 1))
    assert (len(frame), frame.attrs["rejected"]) == (2, {"unreadable magnitude": 1})


def test_a_nul_byte_past_the_start_does_not_upset_the_choice_of_separator(read):
    names = "|".join(f"column, number {each}" for each in range(300))
    frame = read(f"station|valid|sknt|{names}\0\nA|2020-01-01 00:00|10{'|' * 300}\n", zone="UTC")
    assert frame["value"].round(2).tolist() == [5.14]
