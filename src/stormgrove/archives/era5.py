"""ERA5 from the Climate Data Store, through `cdsapi`."""

import re
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, NotPublishedError
from ..fields import Catalogue, ingredients, load_catalogue, scan
from .kept import KeptFile
from .web import ArchiveError, DamagedError, Web, utc_now

DELAY = timedelta(days=6)
_SPACING = 0.25
_PRESSURES = {
    1,
    2,
    3,
    5,
    7,
    10,
    20,
    30,
    50,
    70,
    *range(100, 250, 25),
    *range(250, 750, 50),
    *range(750, 1001, 25),
}
# The store runs only a few of a user's requests at a time, and may reject a long queue.
_QUEUE = threading.Semaphore(4)


class Variable(NamedTuple):
    name: str
    """What the store calls it."""
    pressure: int | None


def _variable(name: str, catalogue: Catalogue) -> Variable | None:
    if not (entry := catalogue.get(name)) or not entry.definition.era5:
        return None
    if entry.definition.levels:
        return Variable(entry.definition.era5[0], None)
    found = re.fullmatch(r"(\d+)hPa", entry.level)
    return (
        Variable(entry.definition.era5[0], int(found[1])) if found and int(found[1]) in _PRESSURES else None
    )


def variables_for(name: str, catalogue: Catalogue) -> list[Variable]:
    """What to ask for, to have a field."""
    for way in ingredients(name):
        if len(found := [each for part in way if (each := _variable(part, catalogue))]) == len(way):
            return found
    raise InputError(f"ERA5 has no {name}. Remove its feature, or list it in the source's `lacks`.")


@dataclass(frozen=True, eq=False)
class Era5File:
    path: str
    times: frozenset[datetime]
    fields: frozenset[str]
    area: tuple[float, float, float, float]
    """North, west, south and east."""
    catalogue: Catalogue = field(default_factory=load_catalogue)

    def __post_init__(self) -> None:
        if odd := [time for time in self.times if time.minute or time.second]:
            raise InputError(f"ERA5 is hourly, and has nothing for {min(odd)}. Change the source's `step`.")

    @property
    def origin(self) -> str:
        return f"era5 over [{', '.join(f'{edge:g}' for edge in self.area)}]"

    def _wanted(self, holds: dict[str, Any]) -> dict[Variable, tuple[datetime, ...]]:
        stamps = {time: _stamp(time) for time in sorted(self.times)}
        wanted = {}
        for variable in {each for name in self.fields for each in variables_for(name, self.catalogue)}:
            held = set(holds.get(_label(variable), ()))
            if times := tuple(time for time, stamp in stamps.items() if stamp not in held):
                wanted[variable] = times
        return wanted

    def bytes_to_fetch(self, holds: dict[str, Any]) -> float:
        north, west, south, east = self.area
        points = ((north - south) / _SPACING + 1) * (((east - west) % 360 or 360) / _SPACING + 1)
        return 2 * points * sum(map(len, self._wanted(holds).values()))

    def _requests(self, holds: dict[str, Any]) -> Iterator[tuple[list[Variable], list[datetime]]]:
        """The store gives every variable of a request on every level, so those that differ go apart."""
        levels = defaultdict(set)
        for variable, times in self._wanted(holds).items():
            levels[variable.name, variable.pressure is None, times].add(variable.pressure)
        alike: dict[tuple[frozenset[int | None], tuple[datetime, ...]], list[Variable]] = defaultdict(list)
        for (name, _, times), own in sorted(levels.items()):
            alike[frozenset(own), times] += [Variable(name, pressure) for pressure in own]
        for (_, times), variables in alike.items():
            published = (time for time in times if time <= utc_now() - DELAY)
            for _, month in groupby(published, lambda time: (time.year, time.month)):
                yield variables, list(month)

    def fetch(self, web: Web, file: KeptFile) -> Iterable[str]:
        for variables, times in list(self._requests(file.holds)):
            with _QUEUE, tempfile.TemporaryDirectory() as folder:
                answer = Path(folder) / "era5.grib"
                _retrieve(variables, times, self.area, answer)
                holds = dict(file.holds)
                for variable, stamps in self._contents(answer, variables).items():
                    holds[_label(variable)] = sorted({*holds.get(_label(variable), ()), *stamps})
                # Each answer is kept as it comes, since the next may queue for hours.
                with (
                    file.replaced(holds, extend=True) as partial,
                    partial.open("ab") as out,
                    answer.open("rb") as new,
                ):
                    shutil.copyfileobj(new, out)
        if wanted := self._wanted(file.holds):
            first = min(times[0] for times in wanted.values())
            raise NotPublishedError(
                f"ERA5 has nothing yet for {first:%Y-%m-%d %H} UTC. It runs {DELAY.days} days behind."
            )
        return ()

    def _contents(self, answer: Path, variables: list[Variable]) -> dict[Variable, set[int]]:
        """The hours for which an answer holds each variable."""
        try:
            with answer.open("rb") as file:
                records = scan(answer, catalogue=self.catalogue) if file.read(4) == b"GRIB" else []
        except InputError as error:
            raise DamagedError(str(error).replace(str(answer), "The Climate Data Store's answer")) from error
        found: dict[Variable, set[int]] = {variable: set() for variable in variables}
        for record in records:
            if (variable := _variable(record.name, self.catalogue)) in found:
                found[variable].add(_stamp(record.valid_time.astype("datetime64[s]").item()))
        if empty := [variable for variable, stamps in found.items() if not stamps]:
            raise DamagedError(f"The Climate Data Store's answer holds no {_label(empty[0])}.")
        return found


def _stamp(time: datetime) -> int:
    return int(f"{time:%Y%m%d%H}")


def _label(variable: Variable) -> str:
    return f"{variable.name} at {variable.pressure} hPa" if variable.pressure else variable.name


def _retrieve(
    variables: list[Variable], times: list[datetime], area: tuple[float, ...], target: Path
) -> None:
    request: dict[str, Any] = {
        "product_type": ["reanalysis"],
        "variable": sorted({each.name for each in variables}),
        **{
            key: sorted({format(time, form) for time in times})
            for key, form in {"year": "%Y", "month": "%m", "day": "%d", "time": "%H:00"}.items()
        },
        "area": list(area),
        # GRIB comes as one file whatever it holds, and more can be appended to it.
        "data_format": "grib",
        "download_format": "unarchived",
    }
    if pressures := sorted({each.pressure for each in variables if each.pressure}):
        request["pressure_level"] = list(map(str, pressures))
    client = _client()
    try:
        client.retrieve(
            f"reanalysis-era5-{'pressure' if pressures else 'single'}-levels", request, str(target)
        )
    except Exception as error:  # cdsapi raises plain exceptions, with the store's own words.
        raise ArchiveError(
            f"The Climate Data Store refused or failed: {' '.join(str(error).split())!r}"
        ) from error


def _client() -> Any:
    try:
        import cdsapi
    except ImportError as error:
        raise InputError("Fetching ERA5 needs cdsapi: pip install 'stormgrove[era5]'.") from error
    try:
        return cdsapi.Client(quiet=True, progress=False, retry_max=10, sleep_max=30)
    except Exception as error:
        raise InputError(
            "ERA5 needs your Climate Data Store `url` and `key` in ~/.cdsapirc, or in CDSAPI_URL and "
            f"CDSAPI_KEY. {error}"
        ) from error
