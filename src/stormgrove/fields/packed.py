"""Model files inside a zip or a compressed file."""

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
UNPACKING_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError)


class _Copy(type(Path())):  # type: ignore[misc]
    """Unlike a plain path, it can be watched for the moment when nothing holds it."""


def is_packed(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", *_COMPRESSED))


def contents(path: Path, head: bytes) -> Iterator[IO[bytes]]:
    """Each file inside, open until the next is asked for."""
    if head[:3] in _COMPRESSED:
        with _COMPRESSED[head[:3]](path) as file:
            yield file
    else:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as file:
                    yield file


def copy_on_disk(file: IO[bytes]) -> Path:
    """Fields are read later and in any order, so the copy lasts for as long as a record holds its path."""
    descriptor, name = tempfile.mkstemp(prefix="stormgrove-")
    path = _Copy(name)
    weakref.finalize(path, _remove, Path(name), os.getpid())
    with os.fdopen(descriptor, "wb") as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
    return path


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker leaves its parent's files alone.
        path.unlink(missing_ok=True)
