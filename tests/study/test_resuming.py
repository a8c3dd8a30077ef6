"""Runs that are cut short, and runs on many workers, give what one quiet run gives."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import stormgrove as sg
from stormgrove import learn
from stormgrove.cli import main
from stormgrove.errors import InputError
from stormgrove.study.run_folder import run_folder
from stormgrove.tasks import limit_threads, open_executor, thread_count
from tests.builders.station_table import station_table

pytestmark = pytest.mark.usefixtures("pages")
RECIPE = """
table = { path = "gusts.parquet", site = "station" }
targets = [{ column = "gust", event = ">= 12" }]
explanation = { enabled = false }
verification = { resamples = 100 }
split = { folds = 3 }
[learner]
name = "forest"
settings = { n_estimators = 8 }
tuning = { trials = 3, space = { max_depth = { low = 2, high = 8 } } }
"""
TWO_BOOSTERS = """
name = "xgboost"
settings.n_estimators = 5
[[experiments]]
name = "same rows, other labels"
learner.offset = "wind"
"""
KILLED = """
import os, signal, sys
import stormgrove as sg
from pathlib import Path

replace = Path.replace
def replace_or_die(self, target):
    if sys.argv[1] in str(target) and len(list(Path(target).parent.iterdir())) >= int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
Path.replace = replace_or_die
sg.run("study.toml", out="killed")
"""


@pytest.fixture
def recipe(tmp_path):
    station_table().to_parquet(tmp_path / "gusts.parquet")
    (tmp_path / "study.toml").write_text(RECIPE)
    return tmp_path / "study.toml"


@pytest.fixture
def fits(monkeypatch):
    made, fit_model = [], learn.fit_model
    monkeypatch.setattr(
        learn, "fit_model", lambda *given, **named: made.append(1) or fit_model(*given, **named)
    )
    return made


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.predictions, other.predictions, check_exact=True)
    assert one.scores == other.scores
    assert (one.folder / "model.sgm").read_bytes() == (other.folder / "model.sgm").read_bytes()


@pytest.mark.parametrize(
    ("stage", "files", "fits_left"), [("forecasts", 2, 2), ("models", 1, 3), ("scores.json", 1, 0)]
)
def test_a_killed_run_resumes_without_redoing_finished_folds(recipe, fits, stage, files, fits_left):
    command, one_thread = [sys.executable, "-c", KILLED, stage, str(files)], {"STORMGROVE_THREADS": "1"}
    killed = subprocess.run(command, cwd=recipe.parent, env=os.environ | one_thread, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert not (recipe.parent / "killed/model.sgm").exists()
    resumed = sg.run(recipe, out=recipe.parent / "killed")
    assert len(fits) == fits_left
    assert_same(resumed, sg.run(recipe, out=recipe.parent / "whole"))


def test_a_changed_table_is_never_served_stale(recipe, tmp_path):
    first = sg.run(recipe, out=tmp_path / "run")
    station_table(seed=1).to_parquet(tmp_path / "gusts.parquet")
    second = sg.run(recipe, out=tmp_path / "run")
    assert not first.predictions["forecast"].equals(second.predictions["forecast"])
    assert_same(second, sg.run(recipe, out=tmp_path / "fresh"))


def test_a_renamed_key_column_reaches_the_model(recipe, tmp_path):
    sg.run(recipe, out=tmp_path / "run")
    station_table().rename(columns={"date": "valid"}).to_parquet(tmp_path / "gusts.parquet")
    assert sg.run(recipe, out=tmp_path / "run").model.keys["time"] == "valid"


def test_screening_is_not_done_again(recipe, tmp_path, monkeypatch):
    recipe.write_text(RECIPE + "screening = { correlation = 0.9 }")
    first = sg.run(recipe, out=tmp_path / "run")
    for stage in ("models", "forecasts"):
        shutil.rmtree(tmp_path / "run/cache" / stage)
    monkeypatch.setattr("stormgrove.learn.planning.screen", None)
    assert_same(first, sg.run(recipe, out=tmp_path / "run"))
    assert "model_gust" not in first.model.names


@pytest.mark.parametrize("learner", ["name = 'glm-log'", TWO_BOOSTERS])
def test_any_number_of_threads_gives_the_same_result(recipe, tmp_path, learner):
    station_table(days=1500).to_parquet(tmp_path / "gusts.parquet")  # long enough for BLAS to share its sums
    recipe.write_text(RECIPE.replace(', event = ">= 12"', "").partition("name =")[0] + learner)
    runs = []
    for threads in (1, 4):
        with limit_threads(threads), threadpool_limits(threads):
            runs.append(sg.run(recipe, out=tmp_path / str(threads)))
    pd.testing.assert_frame_equal(runs[0].predictions, runs[1].predictions, check_exact=True)


def test_a_full_disk_is_named_and_the_last_results_stay_whole(recipe, tmp_path, monkeypatch, capsys):
    sg.run(recipe, out=tmp_path / "run")
    before = {path: path.read_bytes() for path in (tmp_path / "run").glob("*.*")}
    recipe.write_text("seed = 1\n" + RECIPE)

    def fill_up(table, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("stormgrove.tables.writing.table_writer", lambda _: fill_up)
    with pytest.raises(SystemExit) as exit:
        main(["run", str(recipe), "--out", str(tmp_path / "run")])
    assert exit.value.code == 1
    assert "predictions.parquet: No space left" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (tmp_path / "run").glob("*.*")} == before


def test_two_runs_cannot_share_a_folder(recipe, tmp_path):
    with run_folder(tmp_path / "run", None), pytest.raises(InputError, match="Another run"):
        sg.run(recipe, out=tmp_path / "run")


def test_local_workers_give_the_same_result(recipe, tmp_path):
    assert_same(sg.run(recipe, out=tmp_path / "one"), sg.run(recipe, out=tmp_path / "two", workers=2))


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def test_a_dask_cluster_gives_the_same_result(recipe, tmp_path, cluster):
    spread = sg.run(recipe, out=tmp_path / "many", scheduler=cluster.scheduler_address)
    assert_same(sg.run(recipe, out=tmp_path / "one"), spread)


def test_a_dask_worker_may_die_and_each_task_has_one_thread(tmp_path, cluster):
    def task(number):
        if number == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number, thread_count()

    with open_executor(scheduler=cluster.scheduler_address) as executor:
        assert executor.map(task, range(3), "Tasks") == [(0, 1), (1, 1), (2, 1)]
    assert (tmp_path / "died").exists()
