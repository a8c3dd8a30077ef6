"""What `inspect` says of an observation file."""

from pathlib import Path
from typing import Any

import pandas as pd

from .reading import observation_format, read_observations
from .source import UnstatedError

_STAND_INS = {"zone": "UTC", "day": "2000-01-01"}


def _extent(rows: pd.DataFrame, dated: bool) -> dict[str, Any]:
    times = rows["time"].agg(["min", "max"]) if dated and len(rows) else {}
    first, last = (times[end].isoformat() if end in times else None for end in ("min", "max"))
    return {"rows": len(rows), "sites": rows["site"].nunique(), "first": first, "last": last}


def describe_observations(path: str | Path, **options: Any) -> dict[str, Any]:
    """JSON values: `format`, counts and times in all and for each of `kinds`, `periods` and `rejected`.

    If the file does not say its day or zone, `needs` asks for it, and the rest is described without times.
    """
    needs = None
    try:
        frame = read_observations(path, **options)
    except UnstatedError as error:
        if not set(error.settings) <= set(_STAND_INS):
            raise
        stand_ins: dict[str, Any] = {name: _STAND_INS[name] for name in error.settings}
        needs, frame = str(error), read_observations(path, **options | stand_ins)
    attrs, frame.attrs, kinds = frame.attrs, {}, []
    for kind, rows in frame.groupby("kind", sort=False):
        known = rows["value"].dropna()
        kinds.append(
            {
                "name": kind,
                "units": attrs["units"].get(kind),
                **_extent(rows, not needs),
                "unknown": len(rows) - len(known),
                **{end: float(known.agg(end)) if len(known) else None for end in ("min", "max")},
            }
        )
    return {
        "kind": "observations",
        "format": observation_format(path) or "table",
        **_extent(frame, not needs),
        "kinds": kinds,
        "periods": {} if needs else attrs["periods"],
        "rejected": attrs["rejected"],
        "needs": needs,
    }
