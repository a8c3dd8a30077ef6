"""A downloaded file, and the hidden note beside it that says what it holds."""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..tasks import atomic_path, write_text

FORMAT = 1
_NOTE = ".fetched"


def note_of(path: Path) -> Path:
    return path.with_name(f".{path.name}{_NOTE}")


def fetched_files(folder: Path) -> list[Path]:
    """The files below a folder that are as their notes describe them, or gone."""
    noted = (note.with_name(note.name[1 : -len(_NOTE)]) for note in folder.rglob(f".?*{_NOTE}"))
    return [path for path in noted if not path.exists() or _noted_version(path)]


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total


def _noted_version(path: Path) -> dict[str, Any] | None:
    try:
        note = json.loads(note_of(path).read_bytes())
        size = path.stat().st_size
        fitting = [each for each in note["versions"] if note["format"] <= FORMAT and each["size"] == size]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if len(fitting) > 1:
        checksum = _checksum(path)
        fitting = [each for each in fitting if each["checksum"] == checksum]
    return fitting[-1] if fitting else None


class KeptFile:
    """A file is ours only while its note describes it. Any other is the user's, and is never changed."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path, self.origin = path, origin
        self.bytes_added = 0
        self._version = _noted_version(path) if path.is_file() else None
        if self._version and self._version["origin"] != origin:
            raise InputError(
                f"{path} was fetched as {self._version['origin']}, and is now wanted for {origin}. "
                "Delete it, or change the `path`."
            )

    @property
    def holds(self) -> dict[str, Any]:
        """What the last download noted."""
        return self._version["holds"] if self._version else {}

    def is_users(self, *, thorough: bool = False) -> bool:
        """Only a `thorough` look, which reads the file, sees an edit that left its size alone."""
        if self._version is None:
            return self.path.exists() or self.path.is_symlink()
        return thorough and _checksum(self.path) != self._version["checksum"]

    @contextmanager
    def replaced(self, holds: dict[str, Any], *, extend: bool = False) -> Iterator[Path]:
        """Yield the path of the next version, which starts as a copy if `extend`."""
        earlier = self._version
        with atomic_path(self.path) as partial:
            if extend and earlier:
                shutil.copyfile(self.path, partial)
            yield partial
            size = partial.stat().st_size
            version = {"origin": self.origin, "size": size, "checksum": _checksum(partial), "holds": holds}
            # The note goes first and knows both versions, so that a kill at any moment leaves the file ours.
            self._write_note([earlier, version] if earlier else [version])
        if earlier:
            self._write_note([version])
        self.bytes_added += size - (earlier["size"] if extend and earlier else 0)
        self._version = version

    def note(self, holds: dict[str, Any]) -> None:
        """Change the note alone."""
        if self._version:
            self._version = self._version | {"holds": holds}
            self._write_note([self._version])

    def _write_note(self, versions: list[dict[str, Any]]) -> None:
        write_text(note_of(self.path), json.dumps({"format": FORMAT, "versions": versions}))
