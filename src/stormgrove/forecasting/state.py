"""The counters' state, kept in a file from one live run to the next."""

import json
import zipfile
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..samples.counters import CounterState
from ..samples.places import Places, Sites
from ..samples.plan import Column, Plan
from ..tasks import atomic_path

FORMAT = 1
_ARRAYS = ("hours", "age", "unbroken")


def counter_definitions(plan: Plan) -> list[str]:
    """What a state has counted. Unlike a fingerprint, it outlasts a release and a model trained again."""

    def definition(column: Column) -> str:
        summary = column.summary
        terms = [(term.name, term.options) for term in summary.expression.terms()]
        steps = summary.over, summary.window, column.shift, column.statistic, column.smooth_km
        return str([column.name, terms, steps, column.conversion, column.threshold, column.counter])

    return sorted(map(definition, plan.counters))


def _identity(plan: Plan, places: Places) -> str:
    where = places.names.tolist() if isinstance(places, Sites) else [places.grid.to_json(), len(places)]
    return sha256(json.dumps([counter_definitions(plan), where], sort_keys=True).encode()).hexdigest()


def state_time(path: str | Path) -> datetime | None:
    """The last hour that a state file has counted, or None if there is no such file."""
    return datetime.fromisoformat(_read(Path(path), ())["about"]["time"]) if Path(path).exists() else None


def _read(path: Path, names: tuple[str, ...]) -> dict:
    try:
        with np.load(path) as stored:
            about = json.loads(str(stored["about"]))
            if about["format"] <= FORMAT:
                return {"about": about} | {name: stored[name] for name in names}
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a state file of Stormgrove's. Remove it, or name another."
        ) from error
    raise InputError(f"{path} was written by a newer release. Upgrade Stormgrove, or remove that file.")


def load_state(path: Path, plan: Plan, places: Places) -> dict[str, CounterState]:
    if not path.exists():
        return {}
    stored = _read(path, _ARRAYS)
    about = stored["about"]
    if about["identity"] != _identity(plan, places):
        raise InputError(
            f"{path} holds the state of other counters or other places. Remove it, or name another."
        )
    time = datetime.fromisoformat(about["time"])
    return {
        name: CounterState(time, *(stored[each][row] for each in _ARRAYS))
        for row, name in enumerate(about["names"])
    }


def save_state(path: Path, states: Mapping[str, CounterState], plan: Plan, places: Places) -> None:
    time = next(iter(states.values())).time
    about = {
        "format": FORMAT,
        "time": time.isoformat(),
        "names": list(states),
        "identity": _identity(plan, places),
    }
    arrays = {name: np.array([getattr(state, name) for state in states.values()]) for name in _ARRAYS}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, about=json.dumps(about), **arrays)  # type: ignore[arg-type]
