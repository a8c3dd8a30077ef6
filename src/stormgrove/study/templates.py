"""`init`: the recipes that ship with the package."""

from pathlib import Path

from ..errors import InputError, suggestion
from ..tasks import write_text

FOLDER = Path(__file__).parent / "recipes"


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


def init(name: str, *, out: str | Path | None = None) -> Path:
    """Write the commented recipe `name` to `out`, by default NAME.toml. No file is ever replaced."""
    recipes, stem = shipped_recipes(), name.lower().removesuffix(".toml")
    if stem not in recipes:
        start = "To start a study of your own, take `table` or `hazard` and name the file with --out."
        raise InputError(f"No recipe is called {name!r}. {suggestion(stem, recipes)} {start}")
    path = Path(out or f"{stem}.toml")
    path = path / f"{stem}.toml" if path.is_dir() else path
    if path.exists():
        raise InputError(f"{path} is there already. Move it, or name another file with --out.")
    write_text(path, recipes[stem].read_text(encoding="utf-8"))
    return path
