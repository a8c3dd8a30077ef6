"""Taking chosen GRIB2 messages out of a remote file."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO

from .inventory import Entry, adjoining
from .web import DamagedError, Mirror, Web


def copy_messages(web: Web, mirror: Mirror, key: str, entries: Iterable[Entry], out: IO[bytes]) -> None:
    runs = adjoining(entries)
    with web.side_by_side(mirror, partial(_range, web, mirror, key), runs) as contents:
        while runs and (content := next(contents)) is not None:
            _copy_run(key, runs[0], content, out)
            runs = runs[1:]
    if runs:
        for run, content in zip(runs, _cut_from_whole(web, mirror, key, runs), strict=True):
            _copy_run(key, run, content, out)


def _copy_run(key: str, run: list[Entry], content: bytes, out: IO[bytes]) -> None:
    view, first = memoryview(content), run[0].start
    for entry in run:
        room = view[entry.start - first : entry.end and entry.end - first]
        length = int.from_bytes(room[8:16])
        if room[:4] != b"GRIB" or length > len(room) or room[length - 4 : length] != b"7777":
            raise DamagedError(
                f"{key} has no whole {entry.name} at byte {entry.start:,}, where its inventory puts it."
            )
        out.write(room[:length])


def _range(web: Web, mirror: Mirror, key: str, run: list[Entry]) -> bytes | None:
    """None from a server that ignores Range. Its answer is left unread."""
    start, end = run[0].start, run[-1].end
    headers = {"Range": f"bytes={start}-{end - 1 if end else ''}", "Accept-Encoding": "identity"}
    with web.open(mirror, key, headers=headers) as response:
        if response.status_code != 206:
            return None
        if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            raise DamagedError(f"{key} was asked for from byte {start:,}, and other bytes came.")
        # A response lingers until cycles are collected, and after `read` it would keep its body.
        return b"".join(response.iter_bytes())


def _cut_from_whole(web: Web, mirror: Mirror, key: str, runs: list[list[Entry]]) -> Iterator[bytes]:
    """The file is read once, and only as far as needed."""
    last = runs[-1][-1].end
    with tempfile.TemporaryFile() as whole:
        with web.open(mirror, key) as response:
            for block in response.iter_bytes():
                whole.write(block)
                if last and whole.tell() >= last:
                    break
        for run in runs:
            whole.seek(start := run[0].start)
            yield whole.read(run[-1].end - start if run[-1].end else -1)
