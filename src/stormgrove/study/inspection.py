"""`inspect`: what any file holds, told by its content."""

from pathlib import Path
from typing import Any

from ..errors import InputError


def inspect(path: str | Path, *, at: tuple[float, float] | None = None, **options: Any) -> dict[str, Any]:
    """Describe model output, observations, a table or a saved model, as JSON values under a `kind`.

    Args:
        at: A latitude and longitude at which to give each field's value.
        options: Those of `read_observations`, for a file that cannot say its day or zone.
    """
    path = Path(path)
    if (path / "model.sgm").is_file():
        path /= "model.sgm"
    if path.suffix.lower() == ".toml":
        raise InputError(f"{path} is a recipe. `stormgrove check` says what it needs and will do.")
    if not path.exists():
        raise InputError(f"There is no file at {path}. Check the path.")

    if path.suffix.lower() in (".idx", ".inv"):
        raise InputError(
            f"{path} is the inventory of a GRIB file, and holds no values. Name the file itself."
        )
    # Each package is slow to import, so plain text goes straight to the last.
    if binary := not _is_plain_text(path):
        from .. import fields

        if fields.is_model_output(path):
            return {"kind": "fields"} | fields.inspect_fields(path, at=at)
    if at is not None:
        raise InputError(f"--at is for model output, and {path} is none. Leave it out.")
    if binary:
        from .. import learn

        if learn.is_model_file(path):
            described = learn.describe_model(path)
            return described | {"kind": "model", "forecasts": described["kind"]}

    from .. import observations, tables

    if options or observations.observation_format(path):
        return observations.describe_observations(path, **options)
    return tables.describe_table(path)


def _is_plain_text(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(8192)
