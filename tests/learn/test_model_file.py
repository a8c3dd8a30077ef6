import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stormgrove import learn
from stormgrove.errors import InputError
from stormgrove.tables import feature_matrix
from stormgrove.tables.training_record import find_habits
from tests.builders.learning import EVENT, fit, panel

FRAME = panel(200)
# Written by the first release from `panel(200)`. Never write it again: later releases must read it.
FORMAT_1 = Path(__file__).with_name("format_1.sgm")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(path, contents):
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED if len(contents) < 3 else zipfile.ZIP_STORED
    ) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def test_a_model_comes_back_the_same_and_saves_to_the_same_bytes(tmp_path):
    model = fit(FRAME, EVENT, name="forest", settings={"n_estimators": 5}, calibration="isotonic")
    model = replace(model, scores={"auc": {"value": np.float64(0.9), "low": np.nan}}, simulated=True)
    model.save(first := tmp_path / "été 1" / "model.sgm")
    loaded = learn.load_model(first.parent)
    assert loaded.predict(FRAME).equals(model.predict(FRAME))
    assert (loaded.features, loaded.event, loaded.period) == (model.features, model.event, model.period)
    loaded.save(second := tmp_path / "again.sgm")
    assert first.read_bytes() == second.read_bytes()
    assert learn.is_model_file(first)
    assert json.loads(json.dumps(learn.describe_model(first)))["scores"] == {
        "auc": {"value": 0.9, "low": None}
    }


@pytest.mark.filterwarnings("ignore::stormgrove.learn.FallbackWarning")
def test_the_first_format_still_gives_its_forecasts():
    model = learn.load_model(FORMAT_1)
    expected = pd.DataFrame(model.provenance["forecasts"])
    pd.testing.assert_frame_equal(model.predict(pd.DataFrame(model.provenance["rows"])), expected, atol=1e-5)


def test_a_file_cut_short_is_refused_by_name(tmp_path):
    whole = FORMAT_1.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut.sgm").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.sgm .*cut short"):
            learn.load_model(tmp_path / "cut.sgm")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"model.json": '{"format": 2, "model": "anything"}'}, "Upgrade Stormgrove"),
        ({"model.json": "{}", "arrays/0": bytes(60 * 2**20)}, "would unpack to 60 MB"),
        ({"model.json": "[" * 100_000}, "not a Stormgrove model"),
        ({"model.json": "[" * 70 + "]" * 70}, "nested deeper than the limit of 64"),
        ({"other.txt": "hello"}, "not a Stormgrove model"),
    ],
)
def test_newer_oversized_and_foreign_files_are_refused(contents, message, tmp_path):
    with pytest.raises(InputError, match=message):
        learn.load_model(written(tmp_path / "odd.sgm", contents))


def test_looping_trees_are_refused(tmp_path):
    model = fit(FRAME, EVENT, name="forest", settings={"n_estimators": 1}, calibration="none")
    model.components[0].predictor.left[0] = 0
    model.save(tmp_path / "loop.sgm")
    with pytest.raises(InputError, match=r"loop\.sgm.*before its parent"):
        learn.load_model(tmp_path / "loop.sgm")


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node[:3]):
        yield node, key
        if isinstance(value, dict | list) and key not in ("provenance", "history", "learner"):
            yield from places(value)


@pytest.mark.filterwarnings("ignore")
def test_any_damage_is_refused_or_leaves_a_model_that_runs(tmp_path, trials=200, seed=0):
    model = learn.load_model(FORMAT_1)
    habits = find_habits(feature_matrix(FRAME, model.features), pd.DataFrame())
    replace(model, habits=habits).save(path := tmp_path / "sound.sgm")
    random, whole, sound = np.random.default_rng(seed), path.read_bytes(), members(path)
    odd = [
        None,
        -1,
        0,
        3,
        10**30,
        1e308,
        float("nan"),
        "",
        "x",
        True,
        [],
        {},
        [1],
        [-1, 2],
        "<f8",
        "arrays/0",
    ]
    refused = 0
    for trial in range(trials):
        contents, path = dict(sound), tmp_path / "fuzzed.sgm"
        if trial % 4 > 1:
            description = json.loads(sound["model.json"])
            found = list(places(description))
            node, key = found[random.integers(len(found))]
            node[key] = odd[random.integers(len(odd))]
            written(path, contents | {"model.json": json.dumps(description)})
        else:
            name = random.choice(list(sound)[1:])
            damaged = bytearray(whole if trial % 4 else sound[name] or b"0")
            damaged[random.integers(len(damaged))] = random.integers(256)
            path.write_bytes(damaged) if trial % 4 else written(path, contents | {name: bytes(damaged)})
        try:
            model = learn.load_model(path)
            learn.describe_model(model)
            assert len(model.predict(FRAME[:18])) == 18
        except InputError:
            refused += 1
    assert refused > trials / 4


def test_loading_needs_no_training_library():
    script = "import sys, stormgrove as sg; sg.load_model(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, FORMAT_1], capture_output=True, text=True, check=True
    )
    assert not {"xgboost", "sklearn", "optuna", "numba", "scipy"} & {*loaded.stdout.split()}
