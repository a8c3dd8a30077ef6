"""Canonical names for what GRIB codes, inventories and NetCDF variables hold."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from ..errors import InputError, suggestion
from ..recipe.fields import FieldDefinition
from .levels import level_of_wording, split_level

_SCHEMES = ("grib", "grib1", "idx", "ecmwf", "era5", "wrf", "cf")
_INHERITED = ("grib", "grib1", "idx", "statistic", "vector")
_PREFIXES = {"mean": "mean_", "max": "max_", "min": "min_", "sum": "accumulated_"}
_IDX_STATISTICS = {"acc": "sum", "ave": "mean", "max": "max", "min": "min"}


@dataclass(frozen=True)
class Field:
    """A catalogued field on one level. `statistic` is None for an instant's value."""

    name: str
    level: str
    statistic: str | None
    definition: FieldDefinition

    @property
    def units(self) -> str:
        return self.definition.units

    @property
    def range(self) -> tuple[float, float] | None:
        return self.definition.range


class Catalogue:
    """Definitions by name. Those in `added` come first, and their local GRIB codes hold for any centre."""

    def __init__(
        self, definitions: Mapping[str, FieldDefinition], added: frozenset[str] = frozenset()
    ) -> None:
        self.added = added
        self.definitions = dict(definitions)
        for name, definition in definitions.items():
            family = definitions.get((split_level(name) or ("",))[0])
            if family and not family.levels:
                unset = [key for key in _INHERITED if key not in definition.model_fields_set]
                self.definitions[name] = definition.model_copy(
                    update={key: getattr(family, key) for key in unset}
                )
        self._by_code: dict[tuple[str, Any], list[str]] = defaultdict(list)
        for name in sorted(self.definitions, key=lambda name: name not in added):
            for scheme in _SCHEMES:
                for code in getattr(self.definitions[name], scheme):
                    self._by_code[scheme, code].append(name)

    def get(self, name: str) -> Field | None:
        """The field of a canonical name, or None if it is not catalogued."""
        if (definition := self.definitions.get(name)) and definition.levels:
            return Field(name, definition.levels[0], definition.statistic, definition)
        family, level = split_level(name) or ("", "")
        if (definition := self.definitions.get(family)) and not definition.levels:
            return Field(name, level, definition.statistic, definition)
        for statistic, prefix in _PREFIXES.items():
            if name.startswith(prefix) and (base := self.get(name[len(prefix) :])) and not base.statistic:
                return Field(name, base.level, statistic, base.definition)
        return None

    def __getitem__(self, name: str) -> Field:
        if field := self.get(name):
            return field
        known = [key if each.levels else f"{key}_700hPa" for key, each in self.definitions.items()]
        raise InputError(f"{name!r} is not a field of the catalogue. {suggestion(name, known)}")

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def match(
        self,
        scheme: str,
        code: Any,
        level: str | None,
        statistic: str | None = None,
        *,
        added_only: bool = False,
    ) -> Field | None:
        """The field that `code` means in a naming scheme, on `level` (None if the file states none)."""
        fitting: list[tuple[bool, int, bool, int, str]] = []
        for name in self._by_code.get((scheme, code), ()):
            definition = self.definitions[name]
            placed = (level is None or level in definition.levels) if definition.levels else level is not None
            # Files may leave out a field's statistic, or call a downdraft's minimum its maximum.
            stated = {definition.statistic, statistic} - {None}
            agreed = len(stated) < 2 or stated == {"max", "min"}
            if placed and agreed and (name in self.added or not added_only):
                fit = 0 if definition.statistic == statistic else 2 if definition.statistic else 1
                fitting.append((name not in self.added, fit, not definition.levels, len(fitting), name))
        if not fitting:
            return None
        name = min(fitting)[-1]
        definition = self.definitions[name]
        if not definition.levels:
            name = f"{name}_{level}"
        if statistic and not definition.statistic:
            # Energy summed over a window is given as the mean flux.
            statistic = "mean" if statistic == "sum" and definition.units == "W/m^2" else statistic
            name = statistic_prefix(statistic) + name
        return Field(name, level or definition.levels[0], definition.statistic or statistic, definition)

    def match_inventory(self, abbreviation: str, level: str, time: str) -> Field | None:
        """The field on an `.idx` line, from its fourth, fifth and sixth parts.

        ("MXUPHL", "5000-2000 m above ground", "23-24 hour max fcst") is `max_updraft_helicity_2_5km`.
        Lines with a later part such as `prob >12.7` or `ens spread` hold something else: skip them.
        """
        found = re.search(r"\b(acc|ave|max|min) fcst", time) if "-" in time else None
        statistic = _IDX_STATISTICS[found[1]] if found else None
        if code := re.fullmatch(r"var discipline=(\d+) .*parmcat=(\d+) parm=(\d+)", abbreviation):
            return self.match("grib", "/".join(code.groups()), level_of_wording(level), statistic)
        return self.match("idx", abbreviation, level_of_wording(level), statistic)


def statistic_prefix(statistic: str | None) -> str:
    return _PREFIXES.get(statistic, f"{statistic}_") if statistic else ""


@cache
def _built_in() -> Catalogue:
    entries = tomllib.loads((files(__package__) / "catalogue.toml").read_text(encoding="utf-8"))
    return Catalogue({name: FieldDefinition(**entry) for name, entry in entries.items()})


@lru_cache(maxsize=16)
def _extended(added: tuple[tuple[str, FieldDefinition], ...]) -> Catalogue:
    return Catalogue(_built_in().definitions | dict(added), frozenset(dict(added)))


def load_catalogue(added: Mapping[str, FieldDefinition | Mapping[str, Any]] | None = None) -> Catalogue:
    """The catalogue, with a recipe's `[fields.NAME]` entries added or put in place of ours."""
    entries = []
    for name, entry in (added or {}).items():
        try:
            entries.append((name, FieldDefinition.model_validate(entry)))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, ("fields", name, *problem["loc"])))
            raise InputError(f"{where}: {problem['msg']}") from error
    return _extended(tuple(entries)) if entries else _built_in()
