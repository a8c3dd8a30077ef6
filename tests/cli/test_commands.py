import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from stormgrove.cli import main
from tests.builders.station_table import station_table

HOSTILE = "=<script>$x^$[/b]"


def stormgrove(capsys, *arguments):
    with pytest.raises(SystemExit) as exit:
        main([str(each) for each in arguments])
    return exit.value.code, *capsys.readouterr()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stormgrove", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout
    assert not imported & {"numpy", "pandas", "numba", "pydantic", "matplotlib"}


def test_train_predict_verify_and_inspect_with_awkward_names(tmp_path, capsys):
    folder = tmp_path / "mes données"
    folder.mkdir()
    table, run = folder / "rafales été.csv", folder / "mon modèle"
    station_table(days=60).rename(columns={"model_gust": HOSTILE}).to_csv(
        table, sep=";", decimal=",", index=False
    )
    options = ["--target", "GUST", "--event", ">=12", "--site", "station", "--baseline", HOSTILE]
    status, printed, _ = stormgrove(capsys, "train", table, *options, "--learner", "forest", "--out", run)
    assert status == 0
    assert HOSTILE in printed
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>$x" not in page

    assert stormgrove(capsys, "predict", run / "model.sgm", table, "--out", folder / "out.csv")[0] == 0
    written = pd.read_csv(folder / "out.csv", dtype={"station": str})
    assert f"'{HOSTILE}" in written
    assert written["station"][1] == "0001"

    verify = ["verify", folder / "out.csv", "--observed", "gust", "--event", ">=12"]
    scores = json.loads(stormgrove(capsys, *verify, "--json")[1])
    assert scores["scores"]["brier"]["value"] == pytest.approx(
        ((written.forecast - (written.gust >= 12)) ** 2).mean()
    )
    assert "2020-02" in stormgrove(capsys, *verify, "--by", "month")[1]
    assert json.loads(stormgrove(capsys, "inspect", table, "--json")[1])["rows"] == 600
    assert "wind" in stormgrove(capsys, "inspect", run / "model.sgm")[1]
    assert "ready to run" in stormgrove(capsys, "check", run / "recipe.toml")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv --target y", "absent.csv"),
        ("train a.csv --target gusts", "Did you mean 'gust'"),
        ("train a.csv --target gust --learner tree", "'tree'"),
        ("train a.csv --target gust --event high", "not a threshold"),
        ("train a.csv --target gust --out a.csv", "is a file"),
        ("train a.csv --target gust --workers 0", "--workers"),
        ("predict a.csv a.csv --out b.csv", "a.csv"),
        ("inspect a.csv --at north", "--at"),
        ("inspect a.idx", "inventory of a GRIB file"),
        ("run a.csv", "not valid TOML"),
        ("init raod", "Did you mean 'road'"),
        ("init table --out a.csv", "there already"),
        ("demo snow", "road"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    station_table(days=5).to_csv("a.csv", index=False)
    (tmp_path / "a.idx").write_text("1:0:d=2024010100:TMP:surface:anl:\n")
    status, _, error = stormgrove(capsys, *arguments.split())
    assert status == 2
    assert message in error


@pytest.mark.parametrize(("name", "status", "words"), [("a.csv", 0, b"gust"), ("b.csv", 2, b"Error")])
def test_a_command_of_its_own_gives_all_its_output_and_its_status(tmp_path, name, status, words):
    station_table(days=5).to_csv(tmp_path / "a.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-m", "stormgrove", "inspect", tmp_path / name],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONUNBUFFERED": ""},
    )
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True)


def test_what_numba_is_spared_can_still_be_imported():
    script = """
import sys
from stormgrove.cli.process import own_process
with own_process():
    assert "dask" not in sys.modules  # xarray takes any entry to mean that it is loaded
    import numba.np.arraymath
    assert "scipy.linalg" not in sys.modules
    import scipy.linalg, cffi
"""
    subprocess.run([sys.executable, "-c", script], check=True)
