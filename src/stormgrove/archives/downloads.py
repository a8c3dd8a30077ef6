"""Running many downloads at once, and skipping those that are done."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import Any, Protocol

from ..errors import InputError, NotPublishedError
from ..tasks import track
from .kept import KeptFile, fetched_files, note_of
from .web import FILES_AT_ONCE, ArchiveError, Web


class Download(Protocol):
    """One local file, and how to get it."""

    @property
    def path(self) -> str:
        """Below the data folder."""

    @property
    def origin(self) -> str:
        """What it is, in words. A file is only ever added to, or renewed, from the same origin."""

    def bytes_to_fetch(self, holds: dict[str, Any]) -> float:
        """A guess, given the file's note; 0 if the file needs nothing."""

    def fetch(self, web: Web, file: KeptFile) -> Iterable[str]:
        """Bring the file up to date, and name the fields that the archive lacks."""


@dataclass
class Fetched:
    downloaded: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """Files that the user put there or has changed, which were left alone."""
    absent: dict[str, str] = field(default_factory=dict)
    """Files that the archive does not hold, with its answer."""
    failed: dict[str, str] = field(default_factory=dict)
    lacking: Counter[str] = field(default_factory=Counter)
    """For each field that the archive's files lack, how many do."""
    size: int = 0
    """The bytes that were downloaded and kept."""


def _kept_files(downloads: Sequence[Download], data: Path) -> list[KeptFile]:
    origins: dict[str, str] = {}
    for each in downloads:
        if PurePath(each.path).anchor or ".." in PurePath(each.path).parts:
            raise InputError(
                f"Files are fetched only into the data folder, and {each.path!r} lies outside it."
            )
        if (other := origins.setdefault(each.path, each.origin)) != each.origin:
            raise InputError(
                f"{each.path} would hold both {other} and {each.origin}. Add placeholders to the `path` "
                "that tell them apart."
            )
    return [KeptFile(data / each.path, each.origin) for each in downloads]


def still_to_fetch(downloads: Sequence[Download], data: Path) -> dict[str, float]:
    """A guess at the bytes of each file that is absent or incomplete, without the network."""
    files = zip(downloads, _kept_files(downloads, data), strict=True)
    sizes = {each.path: each.bytes_to_fetch(file.holds) for each, file in files if not file.is_users()}
    return {path: size for path, size in sizes.items() if size}


def download(downloads: Sequence[Download], data: Path) -> Fetched:
    """Get what the data folder lacks. One file's trouble is reported, and does not stop the others."""
    from multiprocessing.pool import ThreadPool  # Unlike an executor's, its threads do not hold up Ctrl-C.

    from filelock import FileLock

    fetched, waiting = Fetched(), []
    data.mkdir(parents=True, exist_ok=True)
    with FileLock(data / ".fetch.lock"):
        for each, file in zip(downloads, _kept_files(downloads, data), strict=True):
            if file.is_users():
                fetched.own.append(each.path)
            elif not each.bytes_to_fetch(file.holds):
                fetched.cached.append(each.path)
                fetched.lacking.update(file.holds.get("lacks", ()))
            elif file.is_users(thorough=True):
                fetched.own.append(each.path)
            else:
                waiting.append((each, file))
        if not waiting:
            return fetched
        _clear_leftovers([file.path for _, file in waiting])
        with closing(Web()) as web, ThreadPool(min(FILES_AT_ONCE, len(waiting))) as pool:
            results = track(pool.imap(partial(_attempt, web), waiting), "Fetching", len(waiting))
            for (each, file), result in zip(waiting, results, strict=True):
                fetched.size += file.bytes_added
                if isinstance(result, Exception):
                    troubles = fetched.absent if isinstance(result, NotPublishedError) else fetched.failed
                    troubles[each.path] = str(result)
                else:
                    (fetched.downloaded if file.bytes_added else fetched.cached).append(each.path)
                    fetched.lacking.update(result)
    return fetched


def _attempt(web: Web, work: tuple[Download, KeptFile]) -> list[str] | Exception:
    try:
        return list(work[0].fetch(web, work[1]))
    except (ArchiveError, NotPublishedError) as error:
        return error


def _clear_leftovers(paths: list[Path]) -> None:
    """Remove what a killed fetch left half written."""
    names = {each.name for path in paths for each in (path, note_of(path))}
    for folder in {path.parent for path in paths}:
        for leftover in folder.glob(".partial-*-*"):
            if leftover.name.split("-", 2)[2] in names:
                leftover.unlink()


def discard_others(downloads: Iterable[Download], data: Path) -> None:
    """Delete every fetched file in a folder but these. The user's files stay."""
    wanted = {data / each.path for each in downloads}
    for path in set(fetched_files(data)) - wanted:
        path.unlink(missing_ok=True)
        note_of(path).unlink()
    for leftover in list(data.rglob(".partial-*")):
        leftover.unlink()
    for folder in sorted((each for each in data.rglob("*") if each.is_dir()), reverse=True):
        with suppress(OSError):
            folder.rmdir()
