"""Telling which member each of a forecast's files belongs to."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Formatter

from ..errors import InputError, suggestion
from ..fields import model_files
from ..samples.sources import Feed

SomeFiles = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
GivenPaths = SomeFiles | Mapping[str, SomeFiles]
"""Files, folders or patterns; or a mapping from each member's name to those."""


def files_by_member(given: GivenPaths, feeds: list[Feed]) -> tuple[dict[Feed, list[Path]], list[Path]]:
    """Each member's files, and those that belong to none. `feeds` are all the recipe's members.

    A file goes to the members whose path its own ends most like, or else whose name it holds. Members that
    differ only in their run or in the number in their headers share their files.
    """
    if isinstance(given, Mapping):
        known = {name for feed in feeds for name in (feed.name, feed.id)}
        for name in given.keys() - known:
            raise InputError(f"The model has no member {name!r}. {suggestion(name, sorted(known))}")
        own = {feed: given.get(feed.name, given.get(feed.id)) for feed in feeds}
        return {feed: model_files(paths) if paths else [] for feed, paths in own.items()}, []
    if not (paths := model_files(given)):
        raise InputError("No files were given. Name the model output to forecast from.")
    if len({_identity(feed) for feed in feeds}) == 1:
        return dict.fromkeys(feeds, paths), []
    result: dict[Feed, list[Path]] = {feed: [] for feed in feeds}
    strays = []
    for path in paths:
        likeness = {feed: _likeness(path, feed) for feed in feeds}
        best = max(likeness.values())
        owners = [feed for feed in feeds if likeness[feed] == best > (0, 0)]
        if not owners:
            strays.append(path)
        for feed in owners:
            result[feed].append(path)
    _refuse_twins(result)
    return result, strays


def _identity(feed: Feed) -> tuple[str, ...]:
    return tuple(template.replace("{member}", feed.id) for template in feed.source.path)


def _refuse_twins(files: Mapping[Feed, list[Path]]) -> None:
    """Different members may share a file of terrain, but not all their files."""
    seen: dict[tuple[Path, ...], Feed] = {}
    for feed, paths in files.items():
        if paths and _identity(other := seen.setdefault(tuple(paths), feed)) != _identity(feed):
            raise InputError(
                f"{paths[0]} could be the member {other.name!r} or {feed.name!r}. Name the files as "
                f"the recipe does: {feed.source.path[0]}"
            )


def _likeness(path: Path, feed: Feed) -> tuple[int, int]:
    """How many trailing parts of the path fit a template, and then the length of the member's name in it."""
    parts, best = path.absolute().parts, 0
    for template in feed.source.path:
        wanted = Path(template).parts
        fits = [
            bool(re.fullmatch(_pattern(one, feed), part))
            for one, part in zip(wanted[::-1], parts[::-1], strict=False)
        ]
        count = [*fits, False].index(False)
        if not any("{member}" in each for each in wanted[: len(wanted) - count]):
            best = max(best, count)
    named = re.search(rf"(?<![A-Za-z0-9]){re.escape(feed.id)}(?![A-Za-z0-9])", "/".join(parts[-2:]))
    return best, len(feed.id) if named and not best else 0


def _pattern(template: str, feed: Feed) -> str:
    return "".join(
        re.sub(r"(\\\*)+", ".*", re.escape(text))
        + (re.escape(feed.id) if name == "member" else ".+" if name else "")
        for text, name, _, _ in Formatter().parse(template)
    )
