"""One spelling for each level, such as `700hPa`, `2m` or `2_5km`, whichever file it came from."""

import re
from functools import lru_cache

# GRIB2 code table 4.5 and NCEP's additions: our name, and the wording of `.idx` inventories.
_NAMED = {
    1: ("surface", "surface"),
    2: ("cloud_base", "cloud base"),
    3: ("cloud_top", "cloud top"),
    4: ("freezing_level", "0C isotherm"),
    5: ("condensation_level", "level of adiabatic condensation from sfc"),
    6: ("max_wind", "max wind"),
    7: ("tropopause", "tropopause"),
    8: ("top_of_atmosphere", "top of atmosphere"),
    10: ("atmosphere", "entire atmosphere"),
    14: ("free_convection_level", "level of free convection"),
    101: ("sea_level", "mean sea level"),
    200: ("atmosphere", "entire atmosphere (considered as a single layer)"),
    204: ("highest_freezing_level", "highest tropospheric freezing level"),
    211: ("boundary_cloud_layer", "boundary layer cloud layer"),
    214: ("low_cloud_layer", "low cloud layer"),
    215: ("cloud_ceiling", "cloud ceiling"),
    220: ("boundary_layer", "planetary boundary layer"),
    224: ("middle_cloud_layer", "middle cloud layer"),
    234: ("high_cloud_layer", "high cloud layer"),
    247: ("equilibrium_level", "equilibrium level"),
}
# Levels with a number: our suffix, its size in GRIB2's unit, the `.idx` wording and that wording's size.
_MEASURED = {
    20: ("K", 1.0, "K level", 1.0),
    100: ("hPa", 100.0, "mb", 100.0),
    102: ("m_above_sea", 1.0, "m above mean sea level", 1.0),
    103: ("m", 1.0, "m above ground", 1.0),
    104: ("sigma", 1.0, "sigma level", 1.0),
    106: ("cm_deep", 0.01, "m below ground", 1.0),
    108: ("hPa_above_ground", 100.0, "mb above ground", 100.0),
}
HYBRID = 105
_BY_NAME = {name: kind for kind, (name, _) in reversed(_NAMED.items())}
_BY_SUFFIX = {suffix: (kind, size) for kind, (suffix, size, _, _) in _MEASURED.items()} | {"km": (103, 1e3)}
_BY_WORDING = {wording: (kind, size) for kind, (_, _, wording, size) in _MEASURED.items()}
_BY_WORDING |= {"m underground": (106, 1.0), "sigma layer": (104, 1.0), "hybrid level": (HYBRID, 1.0)}
_NUMBER = r"\d+(?:\.\d+)?"

Surface = tuple[int, float | None, float | None]
"""A GRIB2 level type, and the one or two values that bound it in GRIB2's units."""


def level_name(kind: int, first: float | None = None, second: float | None = None) -> str:
    """The name of a GRIB2 level or layer. Layers are the same whichever bound comes first."""
    if kind in _NAMED:
        return _NAMED[kind][0]
    bounds = sorted({value for value in (first, second) if value is not None})
    if kind == HYBRID:
        return "level" + _joined(bounds, 1.0)
    if kind not in _MEASURED or not bounds:
        return f"type{kind}_{_joined(bounds, 1.0)}".rstrip("_")
    if kind == 103 and len(bounds) == 2 and not any(bound % 1000 for bound in bounds):
        return _joined(bounds, 1000.0) + "km"
    suffix, size, _, _ = _MEASURED[kind]
    return _joined(bounds, size) + suffix


def _joined(bounds: list[float], size: float) -> str:
    return "_".join(f"{bound / size:.6g}" for bound in bounds)


@lru_cache(maxsize=4096)
def parse_level(name: str) -> Surface | None:
    """The inverse of `level_name`, or None if `name` is no level."""
    if name in _BY_NAME:
        return _BY_NAME[name], None, None
    if found := re.fullmatch(r"level(\d+)", name):
        return HYBRID, float(found[1]), None
    found = re.fullmatch(rf"({_NUMBER})(?:_({_NUMBER}))?([A-Za-z_]+)", name)
    if not found or found[3] not in _BY_SUFFIX:
        return None
    kind, size = _BY_SUFFIX[found[3]]
    return kind, float(found[1]) * size, float(found[2]) * size if found[2] else None


@lru_cache(maxsize=4096)
def split_level(name: str) -> tuple[str, str] | None:
    """`temperature_700hPa` as (`temperature`, `700hPa`), or None if it ends with no level."""
    for gap in re.finditer("_", name):
        if parse_level(name[gap.end() :]):
            return name[: gap.start()], name[gap.end() :]
    return None


def level_of_wording(wording: str) -> str:
    """The name of a level as an `.idx` line words it."""
    for name, known in _NAMED.values():
        if wording == known:
            return name
    found = re.fullmatch(rf"({_NUMBER})(?:-({_NUMBER}))? (.+)", wording)
    if not found or found[3] not in _BY_WORDING:
        return re.sub(r"\W+", "_", wording)
    kind, size = _BY_WORDING[found[3]]
    return level_name(kind, float(found[1]) * size, float(found[2]) * size if found[2] else None)
