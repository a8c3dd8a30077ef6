"""The tutorial from raw files to an hourly forecast, against archives played on loopback."""

import re
import shlex
from pathlib import Path

import pytest
import xarray as xr

from stormgrove.cli import main

TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial-forecast.md"


def test_every_command_of_the_tutorial(server, tmp_path, monkeypatch, pages):
    monkeypatch.chdir(tmp_path)
    text = TUTORIAL.read_text(encoding="utf-8")
    recipe = re.search(r"```toml iowa.toml\n(.*?)```", text, re.DOTALL)[1]
    recipe = re.sub(r"(archive = .*)", rf'\1\naddress = "{server.address}"', recipe)
    short = '[split]\nfolds = 2\ngap = "1 h"\n[explanation]\nenabled = false\n'
    Path("iowa.toml").write_text(recipe.replace("2024-02-29", "2023-11-03") + short, encoding="utf-8")
    for line in re.findall(r"^stormgrove (.*)", text, re.MULTILINE):
        local = ["--address", server.address, "--last-lead", "3"] * ("--latest" in line)
        with pytest.raises(SystemExit) as exit:
            main([*shlex.split(line), *local])
        assert exit.value.code == 0, line
    (issued,) = Path("past").iterdir()
    with xr.open_dataset(issued) as forecast:
        assert forecast.sizes["time"] == 2
        assert 0 <= forecast["forecast"].min() <= forecast["forecast"].max() <= 1
    assert Path("www/roads.html").exists()
