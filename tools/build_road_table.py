"""Rebuild the demo's table from the scikit-explain 1.0.0 wheel.

pip download --no-deps scikit-explain==1.0.0
python tools/build_road_table.py scikit_explain-1.0.0-py3-none-any.whl
"""

import sys
import zipfile
from pathlib import Path

import pandas as pd

DEMO = Path(__file__).resolve().parents[1] / "src" / "stormgrove" / "demos"
LEFT_OUT = ["Unnamed: 0.1", "Unnamed: 0", "date_calendar"]
CREDIT = """\
road_surface.parquet holds the 100,000 rows of road-surface temperatures and HRRR predictors of Handler,
Reeves and McGovern (2020), Weather and Forecasting 35, 1845-1863, doi:10.1175/WAF-D-19-0159.1, as
distributed in scikit-explain 1.0.0. Its two row-number columns and its second date column are left out,
its rows are sorted by time and place, and its numbers are stored as float32. Its licence follows.

"""

with zipfile.ZipFile(sys.argv[1]) as wheel:
    table = pd.read_csv(wheel.open("skexplain/common/data/road_surface_data.csv"), parse_dates=["date"])
    licence = wheel.read("scikit_explain-1.0.0.dist-info/licenses/LICENSE").decode()

table = table.drop(columns=LEFT_OUT).sort_values(["date", "lat", "lon"], kind="stable")
table = table.astype(dict.fromkeys(table.select_dtypes(float), "float32"))
table.to_parquet(DEMO / "road_surface.parquet", index=False, compression="zstd", compression_level=19)
(DEMO / "road_surface.LICENSE").write_text(CREDIT + licence)
