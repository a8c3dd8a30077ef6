"""One file of observations, fetched whole."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import NotPublishedError
from .kept import KeptFile
from .web import DamagedError, Mirror, Web, excerpt, utc_now

# Late reports are added for about this long. Until then a file is fetched again, at most hourly.
_SETTLED, _FRESH = timedelta(days=7), timedelta(hours=1)
_TIME_COLUMN = re.compile(rb"\A(station,(?:valid|obtime))(?=,)")


@dataclass(frozen=True, eq=False)
class ObservationFile:
    path: str
    origin: str
    mirrors: tuple[Mirror, ...]
    key: str
    format: str
    """What `observations.observation_format` must call it."""
    size: float
    """A guess, in bytes."""
    span: tuple[datetime, datetime] | None = None
    """The period that it is wanted for; None if the file never changes."""
    query: Mapping[str, Any] = field(default_factory=dict)
    """For IEM, which makes a file to order for the span."""
    published: datetime = datetime.min
    """Before this, the archive's file would pass for whole when it is not."""

    def bytes_to_fetch(self, holds: dict[str, Any]) -> float:
        if not holds:
            return self.size
        if not self.span:
            return 0
        fetched = datetime.fromisoformat(holds["fetched"])
        covered = not self.query or self._span_with(holds) == _noted_span(holds)
        return 0 if covered and fetched > min(self.span[1] + _SETTLED, utc_now() - _FRESH) else self.size

    def _span_with(self, holds: dict[str, Any]) -> tuple[datetime, datetime]:
        """A file that is ordered again never covers less than it did."""
        assert self.span
        start, end = _noted_span(holds) if holds else self.span
        return min(start, self.span[0]), max(end, self.span[1])

    def fetch(self, web: Web, file: KeptFile) -> Iterable[str]:
        if (now := utc_now()) < self.published:
            raise NotPublishedError(f"{self.key} is not complete until {self.published:%Y-%m-%d %H:%M} UTC.")
        holds: dict[str, Any] = {"fetched": now.isoformat()}
        query = None
        if self.query:
            start, end = self._span_with(file.holds)
            holds["span"] = [start.isoformat(), end.isoformat()]
            # Without the Z, IEM reads Chicago time. One of its services includes the end.
            ends = {"sts": start, "ets": end - timedelta(seconds=1)}
            query = {**self.query, **{key: f"{time:%Y-%m-%dT%H:%M:%S}Z" for key, time in ends.items()}}
        web.from_any(self.mirrors, partial(self._fetch_from, web, file, query, holds))
        return ()

    def _fetch_from(
        self, web: Web, file: KeptFile, query: dict[str, Any] | None, holds: dict[str, Any], mirror: Mirror
    ) -> None:
        with web.open(mirror, self.key, query=query) as response, file.replaced(holds) as partial_path:
            with partial_path.open("wb") as out:
                blocks = response.iter_bytes(1 << 16)
                first = next(blocks, b"")
                # IEM does not say in which zone it answered, so the header is made to.
                out.write(_TIME_COLUMN.sub(rb"\1(UTC)", first) if query else first)
                out.writelines(blocks)
            self._verify(partial_path)

    def _verify(self, path: Path) -> None:
        from ..observations import observation_format

        with path.open("rb") as file:
            head = file.read(4096)
            file.seek(max(path.stat().st_size - 1, 0))
            last = file.read()
        if self.query and (head.startswith(b"Sorry, no results") or _is_bare_header(head)):
            raise NotPublishedError(f"IEM has no readings of {self.origin} for that period.")
        if self.key.endswith(".zip") and not _is_whole_zip(path):
            raise DamagedError(f"{self.key} is not a whole zip file. It begins {excerpt(head)}.")
        if observation_format(path) != self.format:
            raise DamagedError(
                f"{self.key} is not in the format of {self.format}. It begins {excerpt(head)}."
            )
        if self.query and last != b"\n":
            raise DamagedError(f"IEM's answer for {self.origin} stops in the middle of a line.")


def _noted_span(holds: dict[str, Any]) -> tuple[datetime, datetime]:
    start, end = map(datetime.fromisoformat, holds["span"])
    return start, end


def _is_bare_header(head: bytes) -> bool:
    return head.startswith(b"station,") and len(head.strip().splitlines()) == 1


def _is_whole_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False
