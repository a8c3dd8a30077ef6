"""What every section of a recipe shares."""

import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, model_validator

from ..errors import suggestion


class Settings(BaseModel):
    """Frozen settings. A docstring under an attribute is its entry in the recipe reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    bare: ClassVar[str | None] = None
    """The key that a bare name, given in place of the whole table, stands for."""

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any) -> Any:
        if cls.bare and isinstance(given, str):
            return {cls.bare: given}
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise ValueError(f"unknown setting {key!r}. {suggestion(str(key), known)}")
        return given


Entry = TypeVar("Entry")
# Lets a recipe give one value where it may give several.
ONE_WILL_DO = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else (given,))
Several = Annotated[tuple[Entry, ...], ONE_WILL_DO]
Names = Several[str]


_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"d": 86400, "day": 86400, "w": 604800, "week": 604800}


def parse_duration(given: Any) -> timedelta:
    if isinstance(given, timedelta):
        return given
    found = re.fullmatch(r"\s*([+-]?\d{1,7}(?:\.\d+)?)\s*([a-z]+?)s?\s*", str(given).lower())
    if not found or found[2] not in _SECONDS:
        raise ValueError(f"{given!r} is not a duration. Write it as '15 min', '72 h' or '3 days'.")
    span = timedelta(seconds=round(float(found[1]) * _SECONDS[found[2]]))
    if abs(span) > timedelta(days=36_600):
        raise ValueError(f"{given!r} is more than a century. Write a shorter duration.")
    return span


def format_duration(span: timedelta) -> str:
    seconds = round(span.total_seconds())
    unit = next(unit for unit in ("h", "min", "s") if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]} {unit}"


Duration = Annotated[timedelta, BeforeValidator(parse_duration), PlainSerializer(format_duration)]
