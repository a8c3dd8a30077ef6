"""The days or storms of a recipe, and the times of their rows."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..recipe.sampling_inputs import Cases
from ..tables import find_column, parse_times, read_table
from .plan import Column, Plan
from .sources import floor_time

DAY = timedelta(days=1)
MOST_DAYS = 40_000
LONGEST_STORM = timedelta(days=62)


@dataclass(frozen=True)
class Case:
    name: str
    start: datetime
    steps: tuple[datetime, ...]
    """Every time from its start to its end, which counters run through."""
    times: tuple[datetime, ...]
    """Those that give rows."""

    def wanted(self, plan: Plan) -> dict[datetime, tuple[Column, ...]]:
        """The columns to make at each time."""
        counters = plan.counters
        between = dict.fromkeys(self.steps if counters else (), counters)
        return between | dict.fromkeys(self.times, plan.columns)


def list_cases(plan: Plan, data: Path) -> list[Case]:
    """In order of time."""
    settings = plan.sampling.cases
    spans = _storms(data / settings.storms) if settings.storms else _days(settings)
    cases = []
    for name, start, end in sorted(spans, key=lambda span: (span[1], span[0])):
        first = floor_time(start, plan.step)
        steps = [first + plan.step * count for count in range((end - first) // plan.step + 1)]
        if settings.hours:
            days = [floor_time(start, DAY) + DAY * count for count in range((end - start).days + 2)]
            times = [day + timedelta(hours=hour) for day in days for hour in sorted(set(settings.hours))]
        else:
            times = steps
        begin = start + settings.spin_up if settings.storms else start
        times = [
            each
            for each in times
            if begin <= each <= end and each.month in (settings.months or (each.month,))
        ]
        if times:
            cases.append(Case(name, start, tuple(each for each in steps if each >= start), tuple(times)))
    if not cases:
        raise InputError("[cases] gives no times. Check its days or storms, `months`, `hours` and `spin_up`.")
    return cases


def _days(settings: Cases) -> list[tuple[str, datetime, datetime]]:
    days = sorted(set(settings.days))
    if settings.start:
        if (count := ((settings.end or settings.start) - settings.start).days + 1) > MOST_DAYS:
            raise InputError(
                f"[cases] spans {count:,} days, and at most {MOST_DAYS:,} are built. Check its dates."
            )
        days = [settings.start + DAY * number for number in range(count)]
    if not days:
        raise InputError("[cases] names no times. Give `start` and `end`, `days` or `storms`.")
    return [
        (day.isoformat(), datetime.combine(day, time.min), datetime.combine(day, time.max)) for day in days
    ]


def _storms(path: Path) -> list[tuple[str, datetime, datetime]]:
    table = read_table(path)
    try:
        names, starts, ends = (table[find_column(name, table.columns)] for name in ("storm", "start", "end"))
    except InputError as error:
        raise InputError(f"{path} needs the columns storm, start and end. {error}") from error
    first, last = (parse_times(column).astype("datetime64[s]") for column in (starts, ends))
    faulty = names.isna().to_numpy() | ~(last >= first) | (last - first > np.timedelta64(LONGEST_STORM))
    if (faulty := faulty | names.duplicated().to_numpy()).any():
        raise InputError(
            f"{path}: the storm {names.iloc[faulty.argmax()]!r} needs a name of its own, a start, and an end "
            f"at most {LONGEST_STORM.days} days later."
        )
    return list(zip(names.astype(str), first.tolist(), last.tolist(), strict=True))
