import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from stormgrove.errors import InputError
from stormgrove.tables import parse_times, read_table, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-A1", "{=A1}", "'=kept"]


@pytest.mark.parametrize("suffix", ["csv", "CSV", "tsv", "csv.gz", "tsv.xz", "parquet", "feather", "xlsx"])
def test_rows_survive_a_round_trip(tmp_path, suffix):
    source = tmp_path / "in.csv"
    source.write_text(
        "id,when,x,count,icy,=note\n"
        '007,01/02/2024 06:00,0.1234567890123,5,yes,"a, ""b""\nc"\n'
        "010,02/02/2024 06:00,,,No,=1+1\n"
    )
    frame = read_table(source)
    write_table(frame, tmp_path / f"out.{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out.{suffix}"), frame)
    assert frame.iloc[0].tolist() == ["007", "01/02/2024 06:00", 0.1234567890123, 5, "yes", 'a, "b"\nc']


def test_a_plain_file_is_written_back_as_it_was(tmp_path):
    text = "id,when,x,count\n007,2024-02-01T06:00+01:00,0.1,5\n010,2024-02-02T06:00+01:00,-2.5,\n"
    (tmp_path / "in.csv").write_text(text)
    write_table(read_table(tmp_path / "in.csv"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_text_never_becomes_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS, "x": -1.5})
    write_table(frame, tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)
    assert rows[1][1] == "-1.5"
    write_table(frame, tmp_path / "out.xlsx")
    assert {cell.data_type for cell in load_workbook(tmp_path / "out.xlsx").active["A"]} == {"s"}
    for name in ("out.csv", "out.xlsx"):
        assert read_table(tmp_path / name)["=name"].tolist() == FORMULAS


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_typed_columns_keep_their_meaning(tmp_path, suffix):
    times = pd.to_datetime(["2024-07-01 12:00", None]).tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"time": times, "kind": pd.Categorical(["a", "b"]), "mixed": [1, "x"], "n": [1, 2]})
    write_table(frame, tmp_path / f"out.{suffix}")
    back = read_table(tmp_path / f"out.{suffix}")
    np.testing.assert_array_equal(parse_times(back["time"]), np.array(["2024-07-01T10", "NaT"], "M8[us]"))
    assert (back["kind"].tolist(), back["mixed"].tolist()) == (["a", "b"], ["1", "x"])


@given(
    st.lists(
        st.tuples(st.text("ab=',;\"\n\t|é", max_size=6), st.floats(allow_nan=False)), min_size=1, max_size=8
    )
)
def test_any_text_and_number_survives(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    frame = pd.DataFrame([(f"{text}z".strip(), number) for text, number in rows], columns=["text", "x"])
    write_table(frame, path)
    back = read_table(path)
    assert back["text"].tolist() == frame["text"].tolist()
    assert back["x"].astype(float).tolist() == frame["x"].tolist()


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(InputError, match=r"End it in \.csv"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "out.doc")
    assert not list(tmp_path.iterdir())


def test_lists_go_into_a_sheet_as_text(tmp_path):
    write_table(pd.DataFrame({"a": [[1, 2], None], "b": [1, 2]}), tmp_path / "lists.xlsx")
    assert pd.read_excel(tmp_path / "lists.xlsx", engine="openpyxl")["a"][0] == "[1, 2]"
