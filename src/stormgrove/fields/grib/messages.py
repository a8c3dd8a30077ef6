"""Finding the fields of a GRIB file, without reading their values."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ...errors import InputError

Span = tuple[int, int]
_NO_BITMAP, _EARLIER_BITMAP = 255, 254


class Message(NamedTuple):
    """One field. A GRIB2 message may hold several, which share their earlier sections."""

    path: Path
    edition: int
    discipline: int
    identification: bytes
    local: bytes
    grid: bytes
    product: bytes
    packing: bytes
    bitmap: Span | None
    data: Span
    """The data section; in GRIB1, the whole message."""

    def stored(self, span: Span) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            file.seek(span[0])
            content = file.read(span[1] - span[0])
        if len(content) < span[1] - span[0]:
            raise InputError(f"{self.path} has changed since it was opened. Open it again.")
        return content

    def damaged(self, how: str) -> InputError:
        return InputError(
            f"{self.path}: the GRIB field near byte {self.data[0]:,} {how}. Fetch the file again."
        )

    def whole(self) -> bytes:
        """This field alone, as a valid message."""
        if self.edition == 1:
            return self.stored(self.data)
        bitmap = self.stored(self.bitmap) if self.bitmap else b"\0\0\0\6\6\xff"
        headers = self.identification, self.local, self.grid, self.product, self.packing
        return b"".join(grib2_parts(self.discipline, *headers, bitmap, self.stored(self.data)))


def grib2_parts(discipline: int, *sections: bytes | memoryview) -> list[bytes | memoryview]:
    """The sections, between a message's head and its end."""
    length = 20 + sum(map(len, sections))
    return [b"GRIB\0\0", bytes((discipline, 2)), length.to_bytes(8), *sections, b"7777"]


def signed(octets: bytes) -> int:
    """GRIB writes negative numbers as a sign bit and a magnitude."""
    value, sign = int.from_bytes(octets), 1 << (8 * len(octets) - 1)
    return sign - value if value & sign else value


def load_eccodes() -> ModuleType:
    # Both wheels carry a copy of PROJ, and some releases crash at exit unless pyproj's loads first.
    import pyproj  # noqa: F401, I001
    import eccodes

    return eccodes


@contextmanager
def handle_of(message: Message) -> Iterator[Any]:
    eccodes = load_eccodes()
    handle = None
    try:
        handle = eccodes.codes_new_from_message(message.whole())
        yield handle
    except eccodes.CodesInternalError as error:
        raise message.damaged(f"cannot be read ({error})") from error
    finally:
        if handle is not None:
            eccodes.codes_release(handle)


def find_messages(path: Path, *, whole_only: bool = False) -> list[Message]:
    """Every field, skipping bytes between messages. A cut message is an error unless `whole_only`."""
    found: list[Message] = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(b"GRIB")
        while start >= 0:
            head = content[start : start + 16]
            if len(head) == 16 and head[7] not in (1, 2):
                start = content.find(b"GRIB", start + 4)
                continue
            end = start + _length(content, start) if len(head) == 16 else start
            if end - start > 16 and content[end - 4 : end] == b"7777":
                found += (_grib1 if head[7] == 1 else _grib2)(path, content, start, end)
            elif whole_only:
                end = start + 4
            else:
                raise InputError(
                    f"{path} is cut short or damaged: the GRIB message at byte {start:,} has no end "
                    f"({len(found)} whole fields come before it). Fetch the file again."
                )
            start = content.find(b"GRIB", end)
    return found


def _length(content: mmap.mmap, start: int) -> int:
    if content[start + 7] == 2:
        return int.from_bytes(content[start + 8 : start + 16])
    length = int.from_bytes(content[start + 4 : start + 7])
    if length & 0x800000:
        # ECMWF counts long GRIB1 messages in units of 120 bytes, with the excess in the data's length.
        at = start + 8
        for _ in range(1 + (content[start + 15] >> 6).bit_count()):
            at += int.from_bytes(content[at : at + 3])
        if (excess := int.from_bytes(content[at : at + 3])) < 120:
            return (length & 0x7FFFFF) * 120 - excess + 4
    return length


def _grib1(path: Path, content: mmap.mmap, start: int, end: int) -> list[Message]:
    at = start + 8 + int.from_bytes(content[start + 8 : start + 11])
    product = content[start + 8 : at]
    if len(product) < 28 or at > end:
        raise _damaged(path, start)
    grid = content[at : at + int.from_bytes(content[at : at + 3])] if product[7] & 0x80 else product[6:7]
    return [Message(path, 1, 0, b"", b"", grid, product, b"", None, (start, end))]


def _grib2(path: Path, content: mmap.mmap, start: int, end: int) -> list[Message]:
    found = []
    sections = [b""] * 6
    bitmap = last_bitmap = None
    at = start + 16
    while at < end - 4:
        following, number = at + int.from_bytes(content[at : at + 4]), content[at + 4]
        if not (at + 5 <= following <= end - 4 and 1 <= number <= 7):
            raise _damaged(path, start)
        if number < 6:
            sections[number] = content[at:following]
        elif number == 6:
            if content[at + 5] not in (_NO_BITMAP, _EARLIER_BITMAP):
                last_bitmap = at, following
            bitmap = None if content[at + 5] == _NO_BITMAP else last_bitmap
        else:
            _, identification, local, grid, product, packing = sections
            if len(identification) < 21 or len(grid) < 14 or len(product) < 11 or len(packing) < 11:
                raise _damaged(path, start)
            headers = identification, local, grid, product, packing
            found.append(Message(path, 2, content[start + 6], *headers, bitmap, (at, following)))
        at = following
    return found


def _damaged(path: Path, start: int) -> InputError:
    return InputError(f"{path}: the GRIB message at byte {start:,} is damaged. Fetch the file again.")
