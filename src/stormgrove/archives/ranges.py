"""Taking chosen GRIB2 messages out of a remote file."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from .inventory import Entry, adjoining
from .web import DamagedError, Mirror, Web


def copy_messages(web: Web, mirror: Mirror, key: str, entries: Iterable[Entry], out: IO[bytes]) -> None:
    for run, content in _contents(web, mirror, key, adjoining(entries)):
        view, first = memoryview(content), run[0].start
        for entry in run:
            room = view[entry.start - first : entry.end and entry.end - first]
            length = int.from_bytes(room[8:16])
            if room[:4] != b"GRIB" or length > len(room) or room[length - 4 : length] != b"7777":
                raise DamagedError(
                    f"{key} has no whole {entry.name} at byte {entry.start:,}, where its inventory puts it."
                )
            out.write(room[:length])


def _contents(
    web: Web, mirror: Mirror, key: str, runs: list[list[Entry]]
) -> Iterator[tuple[list[Entry], bytes]]:
    for position, run in enumerate(runs):
        start, end = run[0].start, run[-1].end
        headers = {"Range": f"bytes={start}-{end - 1 if end else ''}", "Accept-Encoding": "identity"}
        with web.open(mirror, key, headers=headers) as response:
            if response.status_code != 206:
                yield from _cut_from_whole(response.iter_bytes(), runs[position:])
                return
            if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                raise DamagedError(f"{key} was asked for from byte {start:,}, and other bytes came.")
            content = response.read()
        yield run, content


def _cut_from_whole(blocks: Iterable[bytes], runs: list[list[Entry]]) -> Iterator[tuple[list[Entry], bytes]]:
    """A server that ignores Range sends the whole file. It is read once, and only as far as needed."""
    last = runs[-1][-1].end
    with tempfile.TemporaryFile() as whole:
        for block in blocks:
            whole.write(block)
            if last and whole.tell() >= last:
                break
        for run in runs:
            whole.seek(start := run[0].start)
            yield run, whole.read(run[-1].end - start if run[-1].end else -1)
