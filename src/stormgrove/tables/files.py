"""The content of a file, unpacked and within limits."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError

LARGEST_FILE = 4 * 2**30
"""Bytes of text, once unpacked."""
LARGEST_UNPACKING = 500
"""Times its own size that a file may grow to, past `ALWAYS_UNPACKED` bytes. Real tables stay under 100."""
ALWAYS_UNPACKED = 64 * 2**20
DEEPEST_NESTING = 64
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PIECE = 2**18
_PACKINGS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}


def _unpacked_limit(path: Path) -> int:
    return min(LARGEST_FILE, max(ALWAYS_UNPACKED, LARGEST_UNPACKING * path.stat().st_size))


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {_unpacked_limit(path) / 2**20:,.0f} MiB, the limit for a file of its size. "
        "Split it, or save it as Parquet."
    )


def open_zip(path: Path) -> zipfile.ZipFile:
    """An archive whose parts are all wanted, if together they are within the limit."""
    archive = zipfile.ZipFile(path)
    if sum(part.file_size for part in archive.infolist()) > _unpacked_limit(path):
        archive.close()
        raise _too_large(path)
    return archive


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        start = file.peek(8)
        if start.startswith(b"BZh"):  # the fourth byte is the block size
            start = b"BZh9" + start[4:]
        if unpack := next((how for magic, how in _PACKINGS.items() if start.startswith(magic)), None):
            file = stack.enter_context(unpack(file))
        elif start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(file))
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if WORKBOOK_PARTS.intersection(names):
                file.seek(0)
            elif len(names) == 1:
                file = stack.enter_context(archive.open(names[0]))
            else:
                raise InputError(f"{path} is a zip of {len(names)} files. Unpack it and name one of them.")
        yield file


def read_bytes(path: str | Path, most: int | None = None) -> bytes:
    """The content, or its first `most` bytes, of a plain, gzip, bzip2, xz, zstd or zip file."""
    path = Path(path)
    try:
        with _opened(path) as file:
            if most is not None:
                return file.read(most)
            size, room, pieces = path.stat().st_size, _unpacked_limit(path), []
            while size <= LARGEST_FILE and room >= 0 and (piece := file.read(max(_PIECE, size))):
                pieces.append(piece)
                room -= len(piece)
            if size > LARGEST_FILE or room < 0:
                raise _too_large(path)
            return b"".join(pieces)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except PermissionError:
        raise InputError(f"{path} may not be read. Check its permissions.") from None
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Fetch or save it again.") from error


def check_nesting(root: Any) -> None:
    """Raise ValueError if parsed JSON or XML is nested so deeply that walking it would be slow or fail."""
    level = [root]
    for _ in range(DEEPEST_NESTING):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list) or hasattr(each, "tag")
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise ValueError(f"it is nested deeper than the limit of {DEEPEST_NESTING} levels")


def as_utf8(data: bytes, name: str | Path) -> bytes:
    """Text saved as UTF-8, UTF-16 or Windows-1252, in UTF-8 with no byte-order mark."""
    if data.isascii() and b"\0" not in data[:4096]:
        return data
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, steps=1)
    texts = {encoding: each for each in match for encoding in each.could_be_from_charset}
    text = str(texts.get("utf_8") or texts.get("utf_16") or texts.get("cp1252") or "\0")
    if "\0" in text[:4096]:
        raise InputError(f"{name} holds NUL bytes, or others that are not text. Save it as CSV in UTF-8.")
    return text.removeprefix("\ufeff").encode()
