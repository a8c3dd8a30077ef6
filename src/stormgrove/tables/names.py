"""Column names as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ..errors import InputError, suggestion

LATITUDE_NAMES = ("latitude", "lat", "xlat", "lat_deg", "latitude_deg", "station_lat", "station_latitude")
LONGITUDE_NAMES = (
    *("longitude", "lon", "long", "lng", "xlong", "lon_deg", "longitude_deg"),
    *("station_lon", "station_longitude"),
)


def folded(name: object) -> str:
    """A name without regard to case, or to whether spaces or underscores part its words."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", str(name)).strip().casefold())


def find_columns(names: Iterable[str], columns: Iterable[str], where: str = "The table") -> list[str]:
    """The columns meant by `names`. An exact match wins; all that are absent are named in one error."""
    spellings: dict[str, list[str]] = {}
    columns = list(columns)
    for column in columns:
        spellings.setdefault(folded(column), []).append(column)
    found, absent = [], []
    for name in names:
        matches = spellings.get(folded(name), [])
        if len(matches) > 1 and name not in matches:
            raise InputError(f"{name!r} could mean {listed(matches, 'or')}. Type it in the same letter case.")
        if matches:
            found.append(name if name in matches else matches[0])
        else:
            absent.append(name)
    if absent:
        others = [column for column in columns if column not in found] or columns
        advice = suggestion(absent[0], others)
        if cut := next((each for each in others if str(each).startswith(f"{absent[0]},")), None):
            advice = f"""In an option, a name with a comma goes in double quotes: '"{cut}"'."""
        raise InputError(f"{where} has no column {listed(absent, 'or')}. {advice}")
    return found


def matching_columns(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """As `find_columns`, where a `*` in a name that is no column's stands for any characters."""
    found = []
    for name in names:
        pattern = re.sub(r"[\[?]", r"[\g<0>]", folded(name))
        wild = "*" in name and name not in columns
        found += [each for each in columns if wild and fnmatchcase(folded(each), pattern)] or [name]
    return find_columns(found, columns)


def find_column(name: str, columns: Iterable[str], where: str = "The table") -> str:
    return find_columns([name], columns, where)[0]


def usual_column(usual_names: Iterable[str], columns: Iterable[str]) -> str | None:
    """The column with the first of `usual_names` that is present, whatever unit follows it in brackets."""
    present = {folded(re.sub(r"[(\[].*", "", str(column))): column for column in reversed(list(columns))}
    return next((present[name] for name in usual_names if name in present), None)


def listed(names: Iterable[object], last: str = "and", most: int = 12) -> str:
    """Names for a sentence: 'a', 'b' and 'c'."""
    quoted = [repr(str(name)[:80]) for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most} more"]
    return f" {last} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
