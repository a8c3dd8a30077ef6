"""The model file: a versioned zip of JSON and arrays. Nothing in it is executed."""

import json
import math
import zipfile
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..errors import InputError
from ..recipe.thresholds import Threshold
from ..tables.files import UNPACKING_ERRORS, check_nesting
from ..tasks import atomic_path, map_threads
from ..version import __version__
from .model import Model
from .soundness import check_model

FORMAT = 1
DESCRIPTION = "model.json"
MOST_JSON_BYTES = 32 * 2**20
MOST_ARRAY_BYTES = 8 * 2**30
# Real models shrink about threefold. Past this ratio a file of more than MOST_JSON_BYTES is not one.
MOST_COMPRESSION = 50
_TYPES = ("|b1", "<i4", "<i8", "<f4", "<f8")
_ARRAY = "$array"


def save_model(model: Model, path: str | Path) -> None:
    """Write atomically. The same model gives the same bytes."""
    arrays: list[np.ndarray] = []
    description = {"format": FORMAT, "stormgrove": __version__, "model": _plain(model, arrays)}
    with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def write(name: str, content: bytes) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        write(DESCRIPTION, json.dumps(description, ensure_ascii=False, allow_nan=False).encode())
        for number, array in enumerate(arrays):
            # All first bytes, then all second bytes and so on: like bytes together deflate far better.
            write(
                f"arrays/{number}", array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T.tobytes()
            )


def _plain(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value, value.dtype.newbyteorder("<")))
        if arrays[-1].dtype.str not in _TYPES:
            raise TypeError(f"a model cannot hold an array of {value.dtype}")
        return {_ARRAY: f"arrays/{len(arrays) - 1}", "type": arrays[-1].dtype.str, "shape": value.shape}
    if isinstance(value, Threshold | Path):
        return str(value)
    if is_dataclass(value):
        given = ((field, getattr(value, field.name)) for field in fields(value))
        return {
            f.name: _plain(each, arrays) for f, each in given if each is not None or f.default is not None
        }
    if isinstance(value, dict):
        return {str(key): _plain(each, arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, arrays) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def is_model_file(path: str | Path) -> bool:
    """Whether a file starts as ours do. It may still be damaged."""
    try:
        with Path(path).open("rb") as file:
            start = file.read(30 + len(DESCRIPTION))
    except OSError:
        return False
    return start.startswith(b"PK\x03\x04") and start.endswith(DESCRIPTION.encode())


@cache
def _reader() -> TypeAdapter[tuple[Model]]:
    return TypeAdapter(
        tuple[Model], config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, extra="forbid")
    )


def load_model(path: str | Path) -> Model:
    """Read and check a model file, or the `model.sgm` of a run folder."""
    path = Path(path) / "model.sgm" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Give the path of a model.sgm.")
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            model = _read(archive, path)
        check_model(model)
    except (_RefusedError, PermissionError):
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc'][1:]))[:200]}: {first['msg'][:200]}") from error
    except (*UNPACKING_ERRORS, KeyError, TypeError, ValueError) as error:
        raise _damaged(path, str(error).removesuffix(" Train or copy the model again.")[:300]) from error
    return model


class _RefusedError(InputError):
    """A refusal that names the file already."""


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is not a Stormgrove model, or is damaged or cut short ({cause}). Copy or train it again."
    )


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
    entries = archive.infolist()
    size, text_size = sum(entry.file_size for entry in entries), archive.getinfo(DESCRIPTION).file_size
    most = min(MOST_ARRAY_BYTES, MOST_JSON_BYTES + MOST_COMPRESSION * path.stat().st_size)
    if size > most or text_size > MOST_JSON_BYTES:
        raise _RefusedError(
            f"{path} would unpack to {size / 2**20:,.0f} MB, too much for a model file of its size. "
            "Copy it again, or train a model with fewer or smaller trees."
        )
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise ValueError("it is compressed by an unknown method")

    def content(name: str) -> bytes:
        # Asking for the declared size bounds the memory, whatever the stream really holds.
        with archive.open(name) as member:
            return member.read(archive.getinfo(name).file_size)

    text = content(DESCRIPTION)
    check_nesting(description := json.loads(text))
    version = description["format"]
    if type(version) is not int or version < 1:
        raise ValueError(f"its format is {version!r}")
    if version > FORMAT:
        raise _RefusedError(
            f"{path} is in format {version}, which is newer than this Stormgrove ({__version__}, format "
            f"{FORMAT}) reads. Upgrade Stormgrove."
        )
    names = [name for name in dict.fromkeys(archive.namelist()) if name != DESCRIPTION]
    unread = dict(zip(names, map_threads(content, names), strict=True))

    def with_arrays(entry: dict[str, Any]) -> Any:
        if _ARRAY not in entry:
            return entry
        stored = unread.pop(entry[_ARRAY])  # so that one array cannot be unpacked many times over
        if entry["type"] not in _TYPES:
            raise ValueError(f"an array has the type {entry['type']!r}")
        kind = np.dtype(entry["type"])
        planes = np.frombuffer(stored, np.uint8).reshape(kind.itemsize, -1)
        joined = np.stack([*planes], axis=1)
        return (joined != 0 if kind.kind == "b" else joined.view(kind)).reshape(entry["shape"])

    return _reader().validate_python((json.loads(text, object_hook=with_arrays)["model"],))[0]


def describe_model(model: Model | str | Path) -> dict[str, Any]:
    """What a model forecasts, from what, and how well, as JSON values."""
    model = model if isinstance(model, Model) else load_model(model)
    ranges = model.ranges

    def described(feature: Any) -> dict[str, Any]:
        low, high = ranges.get(feature.name, (None, None)) if feature.categories is None else (None, None)
        return {
            "name": feature.name,
            "unit": feature.unit,
            "low": low,
            "high": high,
            "categories": feature.categories,
        }

    components = [
        {
            "name": each.name,
            "link": each.link,
            "weight": each.weight,
            "trees": getattr(each.predictor, "n_trees", 0),
        }
        for each in model.components
    ]
    description = {
        "target": model.target,
        "kind": model.kind,
        "event": model.event,
        "unit": model.unit,
        "learner": model.learner,
        "components": components,
        "calibration": model.calibrator and ("logistic" if model.calibrator.knots is None else "isotonic"),
        "features": [described(feature) for feature in model.features],
        "derived": [feature.name for feature in model.columns[len(model.features) :]],
        "outputs": model.output_names,
        "occurrence": model.occurrence and describe_model(model.occurrence),
        "rows": model.history.get("rows"),
        "period": model.period,
        "domain": model.domain,
        "scores": model.scores,
        "provenance": model.provenance,
        "simulated": model.simulated,
        "runs_on_fields": model.sampling is not None,
    }
    return _plain(description, [])
