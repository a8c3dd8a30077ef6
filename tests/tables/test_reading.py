import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from stormgrove.errors import InputError
from stormgrove.tables import delimited, describe_table, files, read_table, to_samples

CLEAN = "station,place,temp,count\n00164,Brücke,-1.5,1200\n10400,Hill,,3\n00183,Low road,12.25,4\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "my tablé.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def assert_clean(frame):
    assert list(frame) == ["station", "place", "temp", "count"]
    assert frame["station"].tolist() == ["00164", "10400", "00183"]
    assert frame["place"].tolist() == ["Brücke", "Hill", "Low road"]
    np.testing.assert_array_equal(frame["temp"], [-1.5, np.nan, 12.25])
    assert frame["count"].tolist() == [1200, 3, 4]


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "title over decimal commas": f"Roads, winter 2020\n\n{SEMICOLONS};;;\n",
    "padded title": f"Exported,2024-01-01,,\n,,,\n{CLEAN}",
    "comments": f"# one, two, three, four\n#\n{CLEAN}# end\n",
    "sep line": f"sep=;\n{SEMICOLONS}",
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "empty rows": CLEAN.replace("\n", "\n\n , , , \n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Hill", ', "Hill"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "repeated header": CLEAN.replace("10400", "station,place,temp,count\n10400"),
    "units": CLEAN.replace("count\n", "count\n,,°C,-\n"),
    "units that pass for missing": CLEAN.replace("count\n", "count\nid,name,m,mm\n"),
    "dashes": CLEAN.replace("count\n", "count\n,,-,-\n"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "minus sign": CLEAN.replace("-", "−"),
    **{
        f"missing {word}": CLEAN.replace(",,", f",{word},")
        for word in ("NA", "nan", "#DIV/0!", "M", "--", "?")
    },
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(table=CLEAN),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_is_saved(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


def test_columns_lined_up_with_spaces(read):
    assert read("  a    b\n  1  2.5\n 30  4.0\n").to_dict("list") == {"a": [1, 30], "b": [2.5, 4.0]}


def test_a_workbook_with_a_cover_sheet_a_title_and_dates(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Roads"],
        [],
        ["station", "when", "temp"],
        ["007", datetime(2020, 1, 2, 3), 1.5],
        ["12", None, 2],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx").fillna("")
    assert frame.to_dict("list") == {
        "station": ["007", "12"],
        "when": ["2020-01-02 03:00:00", ""],
        "temp": [1.5, 2],
    }


def test_an_id_with_a_leading_zero_far_down_keeps_its_column_text(read):
    frame = read("id,x\n" + "10400,1.5\n" * 500 + "00164,2.5\n")
    assert frame["id"].iloc[[0, -1]].tolist() == ["10400", "00164"]


def test_long_ids_keep_every_digit_and_a_station_may_be_called_nan(read):
    frame = read("id,site,x\n12345678901234567891,NAN,1\n12345678901234567892,SYD,2\n")
    assert frame["id"].tolist() == ["12345678901234567891", "12345678901234567892"]
    assert frame["site"].tolist() == ["NAN", "SYD"]


def test_blank_names_are_called_what_pandas_calls_them(read):
    text = ",Unnamed: 0,x\n0,7,1.5\n1,9,2.5\n"
    assert list(read(text)) == list(pd.read_csv(io.StringIO(text)))


def test_a_first_row_with_a_slip_is_not_taken_for_the_header(read):
    frame = read(",a,b,c\n0,1.5,about 2,3\n" + "1,4.5,5,6\n" * 5)
    assert (list(frame), len(frame)) == (["Unnamed: 0", "a", "b", "c"], 6)


def test_columns_may_be_named_by_numbers_below_a_title(read):
    assert list(read("Winds,,,\ndate,850,700,500\n" + "2024-01-31,1,2,3\n" * 5)) == [
        "date",
        "850",
        "700",
        "500",
    ]


def test_numbers_with_a_minus_after_them_do_not_pass_for_names(read):
    frame = read("y,temp\n" + "".join(f"{each},{each}.5{'-' * (each % 2)}\n" for each in range(20)))
    with pytest.raises(InputError, match=r"'1\.5-' in row 2"):
        to_samples(frame, targets=["y"])


def test_a_dataframe_keeps_a_named_index_and_is_not_changed():
    frame = pd.DataFrame({" x ": [1, 2]}, pd.Index(["a", "b"], name="site"))
    assert read_table(frame).to_dict("list") == {"site": ["a", "b"], "x": [1, 2]}
    assert list(frame) == [" x "]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "00200,Cut", "line 5.*00200,Cut"),
        (CLEAN.replace("Hill", "Hill, north"), "line 3.*without quotes"),
        (CLEAN.replace("Hill", '"Hill'), "cells|quot"),
        ('x,note\n1,a\n2,"open\n3,b\n4,c\n', "never closes"),
        ("1,2.5,3\n4,5.5,6\n", "no row that names"),
        ("a,b\nfirst,1,2\nsecond,3,4\nthird,5,6\n", "no row that names"),
        ("a,b,a\n1,2,3\n", "more than one column called 'a'"),
        ("a;b\n1,5;1.234\n2,5;987\n", "thousands or decimals"),
        ("\n\n", "is empty"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PAR1 and no more", "cut short"),
        (zipped(one="a", two="b"), "zip of 2 files"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=f"my tablé.*({cause})"):
        read(content)


def test_absent_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_limits_on_size(read, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="longer than the limit"):
        read("a,b\n" + "1," * delimited.LONGEST_ROW)
    with pytest.raises(InputError, match="20,001 columns"):
        read(",".join(f"c{each}" for each in range(20_001)))
    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="XFD1048576"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1000)
    with pytest.raises(InputError, match="the limit for a file of its size"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 10**6))


@given(st.text('ab1.,;"\n\r\t -#é', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        assert len(read_table(path)) <= len(text.splitlines())
    except InputError as error:
        assert str(path) in str(error)


def test_a_description_gives_each_column_its_type_and_range(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(
        "date,id,x,icy,slip\n2020-01-01,01,1,yes,1\n"
        + "2020-01-03,02,NA,no,2\n" * 8
        + "2020-01-02,02,4,no,T\n"
    )
    described = describe_table(path)
    date, name, x, icy, slip = described["columns"]
    assert described["rows"] == 10
    assert (date["type"], date["max"]) == ("time", "2020-01-03T00:00:00")
    assert (name["type"], name["distinct"]) == ("text", 2)
    assert (x["missing"], x["mean"], icy["type"], icy["mean"]) == (8, 2.5, "yes/no", 0.1)
    assert "'T' in row 10" in slip["problem"]


def test_a_workbook_that_has_lost_bytes_is_refused(read):
    buffer = io.BytesIO()
    Workbook().save(buffer)
    with pytest.raises(InputError, match="my tablé"):
        read(buffer.getvalue()[:200] + buffer.getvalue()[205:])


def test_a_table_that_was_read_can_be_changed(read):
    frame = read("a,b\n1.5,2\n2.5,3\n")
    frame.loc[0, :] = 7
    assert frame.to_numpy().tolist() == [[7, 7], [2.5, 3]]


def test_a_long_row_far_down_is_refused_by_its_limit(read):
    with pytest.raises(InputError, match="longer than the limit"):
        read("a,b\n" + "1,2\n" * 1000 + "1," + "x" * 5 * delimited.LONGEST_ROW + "\n3,4\n")


def test_a_sheet_is_measured_by_its_filled_cells_and_not_by_what_it_declares(read):
    def saved(far):
        book, buffer = Workbook(), io.BytesIO()
        for row in ("a", "b"), (1, 2):
            book.active.append(row)
        book.active["XFD9999"].number_format, book.active["XFD9999"] = "0.0", far
        book.save(buffer)
        with zipfile.ZipFile(buffer) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        return zipped(
            **{name: part.replace(b'ref="A1:XFD9999"', b'ref="A1"') for name, part in parts.items()}
        )

    assert read(saved(None)).to_dict("list") == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="XFD9999"):
        read(saved(1))
