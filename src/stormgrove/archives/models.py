"""The forecast models that can be fetched: where their files lie, and when they run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from .web import Mirror

HOUR = timedelta(hours=1)


@dataclass(frozen=True, eq=False)
class ModelArchive:
    name: str
    mirrors: tuple[Mirror, ...]
    key: str
    """The path of a file below a mirror's address."""
    products: tuple[str, ...]
    """The files of one output, in the order in which a field is looked for."""
    runs_every: timedelta
    leads: Callable[[datetime], Sequence[int]]
    """The hours for which a run has output."""
    complete_after: timedelta
    """A run that is not whole by then is late."""
    field_bytes: float
    """The rough size of one field."""
    members: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """What each member puts into the key."""

    def has(self, run: datetime, lead: timedelta) -> bool:
        return lead / HOUR in self.leads(run)

    def keys(self, run: datetime, lead: timedelta, member: str) -> list[str]:
        known = {
            "day": f"{run:%Y%m%d}",
            "hour": f"{run:%H}",
            "lead": lead // HOUR,
            **self.members.get(member, {}),
        }
        atmos = "atmos/" if run >= datetime(2021, 3, 23) else ""
        return [self.key.format(product=product, atmos=atmos, **known) for product in self.products]


def _aws(bucket: str) -> Mirror:
    return Mirror(f"https://{bucket}.s3.amazonaws.com")


def _nomads(model: str, days: int = 3) -> Mirror:
    return Mirror(f"https://nomads.ncep.noaa.gov/pub/data/nccf/com/{model}/prod", timedelta(days=days))


def _hourly(last: int, then_every_third_to: int = 0) -> Callable[[datetime], Sequence[int]]:
    return lambda _: [*range(last + 1), *range(last + 3, then_every_third_to + 1, 3)]


MODELS = {
    each.name: each
    for each in (
        ModelArchive(
            "hrrr",
            (
                _aws("noaa-hrrr-bdp-pds"),
                Mirror("https://storage.googleapis.com/high-resolution-rapid-refresh"),
                _nomads("hrrr"),
            ),
            "hrrr.{day}/conus/hrrr.t{hour}z.{product}f{lead:02}.grib2",
            ("wrfsfc", "wrfprs"),
            runs_every=HOUR,
            leads=lambda run: range(19 if run.hour % 6 else 49),
            complete_after=2 * HOUR,
            field_bytes=1.3e6,
        ),
        ModelArchive(
            "rrfs",
            (_aws("noaa-rrfs-ops-pds"), _nomads("rrfs")),
            "rrfs.{day}/{hour}/rrfs.t{hour}z.{product}.3km.f{lead:03}.conus.grib2",
            ("2dfld", "prslev"),
            runs_every=6 * HOUR,
            leads=_hourly(84),
            complete_after=4 * HOUR,
            field_bytes=1.3e6,
        ),
        ModelArchive(
            "rrfs_members",
            (_aws("noaa-rrfs-ops-pds"), _nomads("rrfs")),
            "rrfsens.{day}/{hour}/{member}/rrfs.t{hour}z.{member}.{product}.3km.f{lead:03}.conus.grib2",
            ("2dfldnomads", "prslevnomads"),
            runs_every=6 * HOUR,
            leads=_hourly(60),
            complete_after=4 * HOUR,
            field_bytes=1.3e6,
            members={f"m00{number}": {"member": f"m00{number}"} for number in range(1, 6)},
        ),
        ModelArchive(
            "nam",
            (_aws("noaa-nam-pds"), _nomads("nam", 8)),
            "nam.{day}/nam.t{hour}z.{product}{lead:02}.tm00.grib2",
            ("awphys", "awip12"),
            runs_every=6 * HOUR,
            leads=_hourly(36, 84),
            complete_after=3 * HOUR,
            field_bytes=0.15e6,
        ),
        ModelArchive(
            "nam_nest",
            (_aws("noaa-nam-pds"), _nomads("nam", 8)),
            "nam.{day}/nam.t{hour}z.{product}f{lead:02}.tm00.grib2",
            ("conusnest.hires",),
            runs_every=6 * HOUR,
            leads=_hourly(60),
            complete_after=3 * HOUR,
            field_bytes=1.3e6,
        ),
        ModelArchive(
            "gfs",
            (_aws("noaa-gfs-bdp-pds"), _nomads("gfs", 10)),
            "gfs.{day}/{hour}/{atmos}gfs.t{hour}z.{product}.0p25.f{lead:03}",
            ("pgrb2",),
            runs_every=6 * HOUR,
            leads=_hourly(120, 384),
            complete_after=5 * HOUR,
            field_bytes=0.75e6,
        ),
        ModelArchive(
            "hiresw",
            (_nomads("hiresw"),),
            "hiresw.{day}/hiresw.t{hour}z.{core}_{product}.f{lead:02}.{domain}.grib2",
            ("5km",),
            runs_every=12 * HOUR,
            leads=_hourly(48),
            complete_after=4 * HOUR,
            field_bytes=0.4e6,
            members={
                "arw": {"core": "arw", "domain": "conus"},
                "fv3": {"core": "fv3", "domain": "conus"},
                "nssl": {"core": "arw", "domain": "conusmem2"},
            },
        ),
    )
}
