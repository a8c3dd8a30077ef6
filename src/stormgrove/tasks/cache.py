"""Finished stages on disk, found again by their settings and inputs."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..version import __version__
from .atomic import atomic_path


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return value.tolist()
        digest = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data).hexdigest()
        return [str(value.dtype), value.shape, digest]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Path | np.generic) or hasattr(value, "total_seconds"):
        return str(value)
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")


def fingerprint(*parts: Any) -> str:
    """A digest of settings, arrays, times and JSON values, and of the release that uses them."""
    text = json.dumps([__version__, parts], default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_stamp(path: str | Path) -> tuple[str, int, int, int]:
    """What changes whenever a file does. The change time catches a copy that keeps size and date."""
    status = Path(path).stat()
    return str(Path(path).resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class StageCache:
    """A folder with one file for each finished piece of work."""

    folder: Path

    def path(self, stage: str, key: str, suffix: str) -> Path:
        return self.folder / stage / f"{key}{suffix}"

    def ensure(self, stage: str, key: str, suffix: str, write: Callable[[Path], object]) -> Path:
        """The file for `key`, made by `write(path)` unless it is there already."""
        path = self.path(stage, key, suffix)
        if not path.exists():
            with atomic_path(path) as partial:
                write(partial)
        return path
