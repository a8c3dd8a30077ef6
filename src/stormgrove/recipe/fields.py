"""An entry of the field catalogue, which a recipe may add to."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from .base import Settings

Statistic = Literal["sum", "mean", "max", "min"]


class FieldDefinition(Settings):
    """What a field is, and what each kind of file calls it."""

    units: str
    """The unit that values are given in. GRIB values are taken to be in it once multiplied by `scale`."""
    range: tuple[float, float] | None = None
    """The least and greatest values that weather can give."""
    levels: tuple[str, ...] = ()
    """The levels that mean this field, best first, such as "surface", "2m" or "0_3km".
    Without any, the field exists on every level and its name ends with the level."""
    statistic: Statistic | None = None
    """What the field holds over a window of time, unless it is an instant's value."""
    grib: tuple[Annotated[str, StringConstraints(pattern=r"^\d{1,3}/\d{1,3}/\d{1,3}$")], ...] = ()
    """GRIB2 codes as "discipline/category/number"."""
    grib1: tuple[Annotated[str, StringConstraints(pattern=r"^\d{1,3}/\d{1,3}$")], ...] = ()
    """GRIB1 codes as "table/parameter"."""
    scale: float = 1.0
    """The factor that turns GRIB values into `units`."""
    idx: tuple[str, ...] = ()
    """Abbreviations in `.idx` inventories."""
    ecmwf: tuple[int, ...] = ()
    """ECMWF parameter identifiers."""
    era5: tuple[str, ...] = ()
    """ERA5 variable names: the long one that requests use, then those in files."""
    ecmwf_sign: Literal[1, -1] = 1
    """-1 where ECMWF counts the other way."""
    wrf: tuple[str, ...] = ()
    """WRF variable names."""
    cf: tuple[str, ...] = ()
    """CF standard names, or variable names in other NetCDF files."""
    missing_below: float | None = None
    """Values under this are markers, and are read as missing."""
    vector: bool = False
    """A wind component, to be turned to true north. Its name holds `u_` or `v_`, like its partner's."""
    static: bool = False
    """It does not change, so one time serves for all."""
    categorical: bool = False
    """Values are classes, which are never interpolated."""
