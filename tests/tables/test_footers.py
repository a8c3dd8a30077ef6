import io
import re

import pandas as pd
import pytest

from stormgrove.errors import InputError
from stormgrove.tables import read_table

DATA = "date,site,temp,count\n" + "".join(
    f"2024-01-0{day},{site},{temp},{count}\n"
    for day, (site, temp, count) in enumerate(
        zip("AABBC", (1.5, 2.5, -1.5, 4.5, 0.5), (1, 2, 3, 4, 7), strict=True), 1
    )
)
NAMED = "".join(line.partition(",")[2] + "\n" for line in DATA.splitlines())


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_text(text)
        return read_table(tmp_path / "table.csv")

    return read


@pytest.mark.parametrize(
    ("data", "footer"),
    [
        (DATA, "Total,,7.5,17"),
        (DATA, ",TOTAL:,99,"),
        (DATA, "Total,All,7.5,17"),
        (DATA, ",,Sum,17"),
        (DATA, ",,,\nMean,,1.5,3.4\nStd dev,,2.24,2.3\nMax,,4.5,7\nSource: our survey,,,"),
        (DATA, ",,7.5,17"),
        (DATA, ",,1.5,3.4"),
        (NAMED, "Somme,7.5,17"),
        (NAMED, "Average,1.5,3"),
        (NAMED, "Min,-1.5,1\nMax,4.5,7"),
    ],
)
def test_summaries_below_the_data_are_not_rows(read, data, footer):
    pd.testing.assert_frame_equal(read(f"{data}{footer}\n"), read(data), check_dtype=False)


def test_subtotals_go_with_their_grand_total(read):
    text = DATA.replace("2024-01-03", ",A Total,4,3\n2024-01-03") + ",Grand Total,7.5,17\n"
    pd.testing.assert_frame_equal(read(text), read(DATA))


@pytest.mark.parametrize(
    "text",
    [
        DATA + "2024-01-06,mean,1.5,3.4\n",
        NAMED + "Max,2.5,5\n",
        NAMED + "Somme,2.5,5\n",
        NAMED + "SUM,2.5,5\n",
        DATA.replace("2024-01-0", "2024010") + "20240106,Total,2.5,5\n",
        re.sub(r"2024-01-(..)", r"\1.01.2024", DATA + "2024-01-06,Total,2.5,5\n"),
        NAMED.replace("B", "total") + "total,7.5,17\n",
        "case,temp\nmin,-5\nmean,0\nmax,5\n",
        DATA + ",,7.5,3\n",
        DATA + ",D,,\n",
    ],
)
def test_rows_that_only_resemble_summaries_stay(read, text):
    assert len(read(text)) == text.count("\n") - 1


def test_a_dataframe_with_a_total_is_refused():
    with pytest.raises(InputError, match="totals or means of other rows in row 6"):
        read_table(pd.read_csv(io.StringIO(f"{DATA},Total,7.5,17\n")))
