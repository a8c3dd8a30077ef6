"""Recipes as TOML files."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from ..errors import InputError
from .recipe import FORMAT, Recipe, as_written, changed

LARGEST_BYTES = 1_000_000
DEEPEST = 16
HEADER = "# Written by Stormgrove. `stormgrove run` repeats the run from this file.\n"


@contextmanager
def checking(where: str) -> Iterator[None]:
    """Turn pydantic's findings into one error that names each setting and its value."""
    try:
        yield
    except ValidationError as error:
        # A list is also called too short when its only entry is at fault.
        inside = {each["loc"][:end] for each in error.errors() for end in range(len(each["loc"]))}
        causes = [each for each in error.errors() if each["type"] != "too_short" or each["loc"] not in inside]
        lines = dict.fromkeys(map(_described, causes))
        raise InputError(f"{where}: " + "\n  ".join(list(lines)[:8])) from None


def _described(finding: Any) -> str:
    # Pydantic puts its validators' and unions' own names among the keys.
    parts = [part for part in finding["loc"] if isinstance(part, int) or not set(part) & set("[(")]
    setting = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    message = finding["msg"].removeprefix("Value error, ")
    if finding["type"] == "missing":
        return f"`{setting}` is missing. Add it."
    if finding["type"] == "tuple_type" and isinstance(finding["input"], dict):
        return f"`{setting}` is a list. Write each entry under [[{setting}]], with double brackets."
    given = "" if isinstance(finding["input"], dict) else f" = {finding['input']!r:.80}"
    return f"{setting}{given}: {message}" if setting else message


def _depth(value: Any) -> int:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inside), default=0)


def parse_recipe(written: dict[str, Any], where: str) -> Recipe:
    version = written.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{where} has format {version}, and this release reads {FORMAT}. Upgrade Stormgrove."
        )
    with checking(where):
        recipe = Recipe.model_validate(written)
    with checking(f"{where}, under [paper]"):
        changed(recipe, recipe.paper)
    return recipe


def open_recipe(recipe: Recipe | str | Path, data: str | Path | None = None) -> Recipe:
    """The recipe as written, with an absolute data folder."""
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    return recipe.model_copy(update={"data": str(Path(data or recipe.data).resolve())})


def load_recipe(path: str | Path) -> Recipe:
    """Read and check a recipe. Its data folder and saved models become absolute paths."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no recipe file at {path}. `stormgrove init NAME` writes one.")
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is over {LARGEST_BYTES:,} bytes, too large for a recipe. Name a TOML file.")
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if _depth(written) > DEEPEST:
            raise RecursionError
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the recipe as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{path} nests tables more than {DEEPEST} deep. Flatten it.") from error
    except ValueError as error:
        hint = "Use straight quotes and plain spaces, and write paths with / or in 'single quotes'."
        raise InputError(f"{path} is not valid TOML: {error}. {hint}") from error
    written.setdefault("name", path.stem)
    return _anchored(parse_recipe(written, str(path)), path.parent)


def _anchored(recipe: Recipe, folder: Path) -> Recipe:
    def absolute(section: Any, *keys: str) -> Any:
        paths = {key: getattr(section, key) for key in keys if getattr(section, key)}
        try:
            update = {key: str((folder / Path(each).expanduser()).resolve()) for key, each in paths.items()}
        except (RuntimeError, ValueError) as error:
            raise InputError(f"Check the recipe's paths {paths}: {error}") from error
        return section.model_copy(update=update)

    experiments = tuple(absolute(each, "model") for each in recipe.experiments)
    return absolute(recipe, "data", "model").model_copy(update={"experiments": experiments})


def recipe_text(recipe: Recipe) -> str:
    """TOML that states the seed, split and learner in full, so that it outlives a change of defaults."""
    written = {"format": FORMAT, "name": recipe.name, "seed": recipe.seed} | as_written(recipe)
    written["split"] = recipe.split.model_dump(mode="json", exclude_none=True)
    written["learner"] = {"name": recipe.learner.name} | as_written(recipe.learner)
    return HEADER + tomli_w.dumps({key: each for key, each in written.items() if each != []})
