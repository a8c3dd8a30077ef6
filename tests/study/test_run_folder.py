"""A run replaces its own files, and nobody else's."""

import pytest

from stormgrove.errors import InputError
from stormgrove.recipe.files import HEADER
from stormgrove.study.run_folder import folder_name, run_folder
from stormgrove.tasks import write_text


def write(out, *names, source=None, inputs=()):
    with run_folder(out, source, inputs) as staging:
        for name in ("recipe.toml", *names):
            write_text(staging / name, f"{HEADER}from the run")


@pytest.mark.parametrize("name", ["report.html", "model.sgm", "recipe.toml", "figures/map.png", "gain.csv"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    write_text(tmp_path / name, f"{HEADER}mine")
    with pytest.raises(InputError, match="would be replaced"):
        write(tmp_path, "scores.json", name)
    assert (tmp_path / name).read_text() == f"{HEADER}mine"
    assert not (tmp_path / "scores.json").exists()


def test_old_results_go_and_other_files_stay(tmp_path):
    write_text(tmp_path / "figures/mine.png", "mine")
    write(tmp_path, "report.html", "figures/old.png")
    write(tmp_path, "report.html", "figures/new.png")
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == ["mine.png", "new.png"]


def test_the_recipe_that_is_run_stays_as_it_was(tmp_path):
    write_text(tmp_path / "recipe.toml", "mine")
    for _ in range(2):
        write(tmp_path, "report.html", source=tmp_path / "recipe.toml")
    assert (tmp_path / "recipe.toml").read_text() == "mine"


def test_a_run_does_not_replace_the_model_that_it_is_compared_with(tmp_path):
    write(tmp_path, "model.sgm")
    with pytest.raises(InputError, match=r"reads .*model\.sgm"):
        write(tmp_path, "model.sgm", inputs=[tmp_path / "model.sgm"])


def test_a_folder_keeps_its_name_in_later_releases(monkeypatch):
    before = folder_name("below -3")
    monkeypatch.setattr("stormgrove.tasks.cache.__version__", "99")
    assert folder_name("below -3") == before != folder_name("below/-3")
