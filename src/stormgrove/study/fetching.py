"""`fetch`: download what a recipe reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from math import ceil, floor
from pathlib import Path

import numpy as np

from ..archives import (
    MODELS,
    ArchiveError,
    Download,
    Era5File,
    Fetched,
    ModelOutput,
    Slot,
    check_request,
    download,
    observation_files,
)
from ..errors import InputError, NotPublishedError, suggestion
from ..fields import load_catalogue
from ..grids import region_mask
from ..recipe.files import open_recipe
from ..recipe.recipe import Recipe
from ..recipe.sampling import Sampling
from ..recipe.sampling_inputs import Source
from ..samples import NeededInput, needed_inputs
from ..samples.cases import DAY, Case, list_cases
from ..samples.plan import make_plan
from ..samples.readings import indented, reach_of
from ..samples.sources import fill, floor_time

# Fronts and gradients at the domain's edge need the fields beyond it.
MARGIN_DEGREES = 5


def fetch(recipe: Recipe | str | Path, *, data: str | Path | None = None) -> Fetched:
    """Download the files and fields that the data folder lacks, from the recipe's archives.

    All that can be had is fetched first. Then it raises `ConnectionError` if any download failed, or
    `NotPublishedError` if the archives lack more than `cases.most_lost` of the files.
    """
    settings = open_recipe(recipe, data).as_run()
    if not (downloads := planned_downloads(settings)):
        reason = "reads a table" if settings.table else "names no `archive` for the files that it reads"
        raise InputError(f"There is nothing to fetch: the recipe {reason}.")
    fetched = download(downloads, Path(settings.data))
    raise_failures(fetched)
    if len(fetched.absent) > settings.cases.most_lost * len(downloads):
        raise NotPublishedError(
            f"The archives do not hold {len(fetched.absent):,} of the {len(downloads):,} files; the others "
            f"are kept. Check the dates and `address`, or try later.\n{indented(_lines(fetched.absent))}"
        )
    return fetched


def raise_failures(fetched: Fetched) -> None:
    if fetched.failed:
        raise ArchiveError(
            f"{len(fetched.failed):,} of the downloads failed. What arrived is kept, so run it again for the "
            f"rest.\n{indented(_lines(fetched.failed))}"
        )


def _lines(troubles: Mapping[str, str]) -> list[str]:
    return [f"{path}: {trouble}" for path, trouble in troubles.items()]


def notes_on(fetched: Fetched) -> list[str]:
    """What a user should know of a fetch that ended well."""
    notes = [
        f"The archive has no {name} in {count:,} of the files. If it never has, add it to `lacks`."
        for name, count in sorted(fetched.lacking.items())
    ]
    if fetched.absent:
        notes.append(f"The archives do not hold these:\n{indented(_lines(fetched.absent))}")
    if fetched.own:
        notes.append(
            "These are your own, or have changed since they were fetched, and were left alone. Delete one to "
            f"have it fetched.\n{indented(fetched.own)}"
        )
    return notes


def planned_downloads(recipe: Recipe) -> list[Download]:
    """One for each file of a source or of observations that names an archive. No network is used."""
    sampling, data = recipe.sample_side(), Path(recipe.data)
    sources = {name: each for name, each in sampling.sources.items() if each.archive}
    read = {sampling.observations_of(label) for label in sampling.labels}
    read |= {study.precipitation for study in recipe.case_studies if study.precipitation}
    observed = {name: each for name, each in sampling.observations.items() if each.archive and name in read}
    if recipe.table or not (sources or observed):
        return []
    downloads: list[Download] = []
    inputs = needed_inputs(sampling, data) if sources else []
    for name, source in sources.items():
        with _about(f"sources.{name}"):
            own = [each for each in inputs if each.source == name]
            downloads += _source_downloads(sampling, source, own)
    cases = list_cases(make_plan(sampling), data) if observed else []
    for name, files in observed.items():
        with _about(f"observations.{name}"):
            slots = [slot for template in files.path for slot in _slots(sampling, template, cases)]
            downloads += observation_files(str(files.archive), slots, files.request, files.address)
    return merged(downloads)


def merged(downloads: list[Download]) -> list[Download]:
    """Lagged members, and sources of one model, may want different fields of the same file."""
    found: dict[tuple[str, str], Download] = {}
    for each in downloads:
        other = found.setdefault((each.path, each.origin), each)
        if isinstance(each, ModelOutput) and isinstance(other, ModelOutput) and other is not each:
            found[each.path, each.origin] = replace(other, fields=other.fields | each.fields)
        elif isinstance(each, Era5File) and isinstance(other, Era5File) and other is not each:
            both = replace(other, fields=other.fields | each.fields, times=other.times | each.times)
            found[each.path, each.origin] = both
    return list(found.values())


@contextmanager
def _about(section: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"[{section}] cannot be fetched. {error}") from error


def _source_downloads(sampling: Sampling, source: Source, inputs: list[NeededInput]) -> list[Download]:
    if source.archive not in (known := [*MODELS, "era5"]):
        hint = suggestion(str(source.archive), known)
        raise InputError(f"{source.archive!r} is not an archive of model output. {hint}")
    if "*" in source.path[0]:
        raise InputError(
            f"Its first path names the files to write, so take the `*` out of {source.path[0]!r}."
        )
    if source.archive == "era5":
        return _era5_downloads(sampling, source, inputs)
    check_request(source.request, ())
    if source.lead is None:
        raise InputError('Say which run each row reads, as in lead = "2 h".')
    archive, catalogue = MODELS[str(source.archive)], load_catalogue(sampling.fields)
    return [
        ModelOutput(
            each.paths[0],
            archive,
            each.run,
            each.valid - each.run,
            each.fields,
            each.member,
            source.address,
            catalogue,
        )
        for each in inputs
        if each.run and (each.required or archive.has(each.run, each.valid - each.run))
    ]


def _era5_downloads(sampling: Sampling, source: Source, inputs: list[NeededInput]) -> list[Download]:
    check_request(source.request, ("area",))
    if source.address:
        # A recipe may come from anyone, and must not decide where the user's key is sent.
        raise InputError(
            "ERA5's address goes beside your key, in ~/.cdsapirc or CDSAPI_URL. Remove `address`."
        )
    if source.lead is not None or source.members:
        raise InputError("ERA5 is one reanalysis. Remove `lead` and `members`.")
    by_path = defaultdict(list)
    for each in inputs:
        by_path[each.paths[0]].append(each)
    area, catalogue = _area(sampling, source), load_catalogue(sampling.fields)
    return [
        Era5File(
            path,
            frozenset(each.valid for each in own),
            frozenset(name for each in own for name in each.fields),
            area,
            catalogue,
        )
        for path, own in by_path.items()
    ]


def _area(sampling: Sampling, source: Source) -> tuple[float, float, float, float]:
    remedy = "Write request = { area = [north, west, south, east] }, in degrees."
    if given := source.request.get("area"):
        numbers = (
            isinstance(given, list) and len(given) == 4 and all(type(each) in (int, float) for each in given)
        )
        if not (numbers and -90 <= given[2] < given[0] <= 90 and all(abs(each) <= 360 for each in given)):
            raise InputError(f"The area cannot be {given!r}. {remedy}")
        return given[0], given[1], given[2], given[3]
    domain = sampling.domain
    latitudes, longitudes = domain.latitude, domain.longitude
    if domain.region and not (latitudes and longitudes):
        latitude, longitude = np.mgrid[-90:90.1:0.5, -180:180:0.5]
        inside = region_mask(domain.region, latitude, longitude, buffer_km=domain.buffer_km + 50)
        latitudes = latitudes or (latitude[inside].min(), latitude[inside].max())
        longitudes = longitudes or (longitude[inside].min(), longitude[inside].max())
    if not (latitudes and longitudes):
        raise InputError(f"The recipe's [domain] does not bound an area. {remedy}")
    south, west = (floor(low) - MARGIN_DEGREES for low, _ in (latitudes, longitudes))
    north, east = (ceil(high) + MARGIN_DEGREES for _, high in (latitudes, longitudes))
    west, east = (-180, 180) if east - west >= 360 else (west, east)
    return min(north, 90), west, max(south, -90), east


def _slots(sampling: Sampling, template: str, cases: list[Case]) -> list[Slot]:
    """The files that a path stands for, each with its own stretch of time."""
    times: dict[str, list[datetime]] = defaultdict(list)
    reaches: dict[str, list[datetime]] = defaultdict(list)
    for case in cases:
        reach = reach_of(sampling, case)
        for time in case.times:
            times[path := fill(template, valid=time, case=case.name)].append(time)
            reaches[path] += reach
    slots = [
        Slot(path, min(own), max(own), min(reaches[path]), max(reaches[path])) for path, own in times.items()
    ]
    for position, (before, after) in enumerate(pairwise(list(slots))):
        # Neighbours meet at midnight where they can, so that no reading is in both.
        if before.last < after.first and before.end > after.start:
            border = midnight if (midnight := floor_time(after.first, DAY)) > before.last else after.first
            slots[position] = replace(slots[position], end=border)
            slots[position + 1] = replace(after, start=border)
    return slots
