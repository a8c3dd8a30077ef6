"""The needed fields of one output of a forecast model, as one local GRIB2 file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, NotPublishedError, suggestion
from ..fields import Catalogue, ingredients, load_catalogue, scan
from ..fields.canonical import GRID_RELATIVE
from .inventory import LARGEST_INVENTORY, Entry, read_inventory, stored_as
from .kept import KeptFile
from .models import HOUR, ModelArchive
from .ranges import copy_messages
from .web import DamagedError, Mirror, Web, mirrors_at, start_of, utc_now

# Until then a file may still be growing, so that a field's absence is not remembered.
_SETTLED = timedelta(days=1)


@dataclass(frozen=True, eq=False)
class ModelOutput:
    path: str
    archive: ModelArchive
    run: datetime
    lead: timedelta
    fields: frozenset[str]
    member: str = ""
    address: str | None = None
    catalogue: Catalogue = field(default_factory=load_catalogue)

    def __post_init__(self) -> None:
        name, members, every = self.archive.name, self.archive.members, self.archive.runs_every
        mirrors_at(self.address, ())
        if members and self.member not in members:
            raise InputError(f"{name} has no member {self.member!r}. {suggestion(self.member, members)}")
        if (self.run - datetime(2000, 1, 1)) % every:
            raise InputError(
                f"{name} has no run at {self.run:%H:%M} UTC. Make the source's `runs_every`, and any `lag`, "
                f"a multiple of {every // HOUR} h."
            )
        if not self.archive.has(self.run, self.lead):
            raise InputError(
                f"The {self.run:%H} UTC run of {name} has no output for hour {self.lead / HOUR:g}; its last "
                f"is {self.archive.leads(self.run)[-1]}. Change the source's `lead` or `step`, or give the "
                "member a `last_lead`."
            )

    @property
    def origin(self) -> str:
        member = f" {self.member}" if self.archive.members else ""
        return f"{self.archive.name}{member} {self.run:%Y-%m-%d %H} UTC + {self.lead // HOUR} h"

    def _request(self, name: str) -> str:
        """How the note names a field. A recipe's own definition is part of that, since it can change."""
        own = self.catalogue.get(name) if self.catalogue.added else None
        if own and any(own.definition is self.catalogue.definitions[each] for each in self.catalogue.added):
            return f"{name} {own.definition.idx} {own.definition.grib} {own.level}"
        return name

    def _label(self, entry: Entry) -> str:
        return self._request(entry.name) + (
            f" over {entry.window_minutes} min" if entry.window_minutes else ""
        )

    def _wanted(self, holds: dict[str, Any]) -> list[str]:
        return sorted(name for name in self.fields if self._request(name) not in holds.get("asked", ()))

    def bytes_to_fetch(self, holds: dict[str, Any]) -> float:
        # Models store the components of a wind, not its speed.
        ways = (ingredients(name)[-name.startswith("wind_speed")] for name in self._wanted(holds))
        return self.archive.field_bytes * len({each for way in ways for each in way})

    def fetch(self, web: Web, file: KeptFile) -> Iterable[str]:
        age = utc_now() - self.run
        usual = mirrors_at(self.address, self.archive.mirrors)
        if not (mirrors := [each for each in usual if not each.keeps or age <= each.keeps]):
            raise NotPublishedError(f"{self.origin} is gone: that archive keeps only the last few days.")
        return web.from_any(mirrors, partial(self._fetch_from, web, file, age > _SETTLED))

    def _fetch_from(self, web: Web, file: KeptFile, settled: bool, mirror: Mirror) -> list[str]:
        wanted = self._wanted(file.holds)
        chosen, lacks, absence = self._choose(web, mirror, wanted)
        stored = set(file.holds.get("stored", ()))
        new = [(key, entry) for key, entry in chosen if self._label(entry) not in stored]
        known_to_lack = lacks if settled and not absence else []
        asked = {self._request(name) for name in wanted if name in known_to_lack or name not in lacks}
        holds = {
            "asked": sorted({*file.holds.get("asked", ()), *asked}),
            "stored": sorted(stored | {self._label(entry) for _, entry in new}),
            "lacks": sorted({*file.holds.get("lacks", ()), *known_to_lack}),
        }
        if new:
            with file.replaced(holds, extend=True) as partial_path:
                with partial_path.open("ab") as out:
                    for key in dict.fromkeys(key for key, _ in new):
                        copy_messages(web, mirror, key, (entry for own, entry in new if own == key), out)
                self._verify(partial_path, {entry.name for _, entry in new})
        else:
            file.note(holds)
        if absence:
            raise absence
        return sorted(self.fields & {*lacks, *holds["lacks"]})

    def _choose(
        self, web: Web, mirror: Mirror, wanted: list[str]
    ) -> tuple[list[tuple[str, Entry]], list[str], NotPublishedError | None]:
        """The messages to get, the fields that were not found, and any absent file that may hold those."""
        offered: dict[str, list[tuple[str, Entry]]] = {}
        names: set[str] = set()
        absence = None
        for key in self.archive.keys(self.run, self.lead, self.member):
            try:
                with web.open(mirror, f"{key}.idx") as response:
                    content = start_of(response, LARGEST_INVENTORY + 1)
                if len(content) > LARGEST_INVENTORY:
                    raise DamagedError(f"its inventory is over the limit of {LARGEST_INVENTORY // 2**20} MiB")
                inventory = read_inventory(
                    content.decode(errors="replace"), self.run, self.lead, self.catalogue
                )
            except NotPublishedError as error:
                absence = error
                break
            except DamagedError as error:
                raise DamagedError(f"{key}: {error}.") from error
            offered = {name: [(key, each) for each in own] for name, own in inventory.items()} | offered
            ways = {name: stored_as(name, offered) for name in wanted}
            names.update(*ways.values())
            if not (wanted := [name for name in wanted if not ways[name]]):
                break
        return [each for name in sorted(names) for each in offered[name]], wanted, absence

    def _verify(self, path: Path, names: set[str]) -> None:
        """Whole messages may still be the wrong ones, if the inventory is of another version of the file."""
        try:
            records = scan(path, catalogue=self.catalogue, names=names)
        except InputError as error:
            raise DamagedError(str(error).replace(str(path), self.origin)) from error
        times = np.datetime64(self.run), np.datetime64(self.run + self.lead)
        right = (each for each in records if (each.run_time, each.valid_time) == times)
        if wrong := names - {each.name.removesuffix(GRID_RELATIVE) for each in right}:
            raise DamagedError(f"{self.origin} does not hold {min(wrong)} where its inventory says.")
