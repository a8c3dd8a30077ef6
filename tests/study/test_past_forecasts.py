import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import stormgrove as sg
from tests.builders.freezing import GRID, RUN, chance, freezing_model, place, skin_at, write_run

OPTIONS = {"values": {"road_temperature": "t"}, "units": "degF"}


def past(folder, model):
    for run in (RUN, RUN + timedelta(hours=1)):
        sg.forecast(model, write_run(folder, run=run, leads=(1, 2)), out=folder / "past" / f"{run:%H}.nc")
    return folder / "past"


def readings(folder, *rows):
    rows = [
        {"site": site, "time": f"2024-01-10T{time}Z", "t": value} | place(0, column)
        for site, column, time, value in rows
    ]
    pd.DataFrame(rows).to_csv(folder / "seen.csv", index=False)
    return folder / "seen.csv"


def test_scores_by_lead_match_a_hand_calculation(tmp_path):
    folder = past(tmp_path, freezing_model())
    shutil.copy(folder / "06.nc", folder / "again.nc")
    seen = readings(
        tmp_path, ("A", 4, "08:05", 32), ("B", 3, "08:00", 33), ("B", 3, "09:30", 20), ("far", 90, "08:00", 5)
    )
    result = sg.verify_forecasts(folder, seen, observation_options=OPTIONS, out=tmp_path / "rows.csv")
    by_lead = {"1": [1 - chance(2), chance(1)], "2": [1 - chance(-1), chance(-2)]}
    assert result["n"] == len(pd.read_csv(tmp_path / "rows.csv")) == 4
    for lead, errors in by_lead.items():
        assert result["by"]["lead"][lead]["scores"]["brier"]["value"] == pytest.approx(
            np.mean(np.square(errors)), abs=1e-3
        )
    assert "1 of the 3 sites lie outside the grid." in result["notes"]


def test_the_models_own_label_rules_are_used(tmp_path):
    label = {
        "kind": "road_temperature",
        "unit": "degC",
        "match": ["-1 h", "0 h"],
        "pick": "min",
        "keep": "> -30 degC",
    }
    model = freezing_model(
        {"observations": {"rwis": {"path": "/private/*", "options": OPTIONS}}, "labels": {"road": label}}
    )
    seen = readings(
        tmp_path, ("A", 4, "06:20", 30), ("A", 4, "06:50", 40), ("A", 4, "07:30", 40), ("A", 4, "07:40", -40)
    )
    sg.verify_forecasts(past(tmp_path, model), seen, out=tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv").sort_values("time")
    assert rows["observed"].tolist() == [1, 0, 0]
    assert b"/private" not in (tmp_path / "past" / "06.nc").read_bytes()


def test_reports_mark_boxes_and_an_uncovered_hour_is_not_a_quiet_one(tmp_path):
    options = {"values": {"hail": "t"}, "units": "mm"}
    sampling = {
        "observations": {"reports": {"path": "*", "options": options}},
        "labels": {"hail": {"type": "reports", "threshold": ">= 25 mm"}},
        "places": {"grid": "native"},
        "cases": {"window": ["0 h", "1 h"]},
    }
    folder = past(tmp_path, freezing_model(sampling, target="hail", event=None, unit=None))
    seen = readings(tmp_path, ("A", 1, "07:10", 30), ("B", 5, "07:20", 10))
    period = {"period": ["2024-01-10T07:00", "2024-01-10T08:00"]}
    result = sg.verify_forecasts(folder, seen, observation_options=period)
    happened = np.zeros(GRID.shape)
    happened[0, 1] = 1
    assert result["n"] == GRID.size
    assert result["scores"]["brier"]["value"] == pytest.approx(
        np.mean((chance(skin_at(1)) - happened) ** 2), abs=1e-4
    )
    sg.forecast(
        freezing_model(sampling, target="hail", event=None, unit=None),
        [*tmp_path.glob("*06_f1*")],
        out=tmp_path / "a.html",
        observations=seen,
    )
    assert (tmp_path / "a.html").read_text().count("hail at 07:") == 1


def test_refusals_name_their_cause(tmp_path):
    folder, seen = past(tmp_path, freezing_model()), readings(tmp_path, ("A", 4, "20:00", 30))
    with pytest.raises(sg.InputError, match="No road_temperature observation meets a forecast"):
        sg.verify_forecasts(folder, seen, observation_options=OPTIONS)
    both = OPTIONS | {"values": {"road_temperature": "t", "air_temperature": "t"}}
    with pytest.raises(sg.InputError, match="Give --observed with one of: air_temperature, road_temperature"):
        sg.verify_forecasts(folder, seen, observation_options=both)
    sg.forecast(freezing_model(target="deck"), [*tmp_path.glob("*06_f1*")], out=folder / "deck.nc")
    with pytest.raises(sg.InputError, match="Keep each target in a folder of its own"):
        sg.verify_forecasts(folder, seen)
    (folder / "deck.nc").write_text("cut short")
    with pytest.raises(sg.InputError, match=r"deck\.nc cannot be read"):
        sg.verify_forecasts(folder, seen)


def test_a_label_in_another_unit_than_the_model_is_converted(tmp_path):
    label = {"kind": "road_temperature", "unit": "degF"}
    model = freezing_model(
        {"observations": {"rwis": {"path": "*", "options": OPTIONS}}, "labels": {"road": label}}
    )
    seen = readings(tmp_path, ("A", 4, "07:00", 32), ("B", 3, "07:00", 33))
    sg.verify_forecasts(past(tmp_path, model), seen, out=tmp_path / "rows.csv")
    assert pd.read_csv(tmp_path / "rows.csv")["observed"].tolist() == [1, 0]
