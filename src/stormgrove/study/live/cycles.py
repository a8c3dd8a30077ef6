"""What one run of the weather model gives to a live forecast: its times, and the files behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...archives import MODELS, ModelArchive, ModelOutput
from ...errors import InputError, suggestion
from ...fields import load_catalogue
from ...recipe.sampling import Sampling
from ...recipe.sampling_inputs import HOUR, Source
from ...samples.plan import Column, Plan
from ...samples.schedule import Output, fields_by_output, schedule
from ...samples.sources import Feed, floor_time

_LONGEST_RUN = timedelta(days=16)
# The paths in a model's recipe are not used: a model file must not decide where anything is written.
_PATH = "{archive}/{run:%Y%m%d%H}/{member}f{lead:03}.grib2"


def live_sampling(sampling: Sampling, archive: str | None, address: str | None) -> Sampling:
    """A model's definitions, with its sources pointed at the archives that they will be fetched from."""
    if archive and archive not in MODELS:
        raise InputError(f"{archive!r} is not a forecast model's archive. {suggestion(archive, MODELS)}")
    if archive and len(sampling.sources) > 1:
        raise InputError(
            f"The model reads {', '.join(sampling.sources)}, and --archive can replace only one."
        )
    sources = {}
    for name, source in (sampling.sources or {"model": Source(path=("*",))}).items():
        changes: dict[str, object] = {"address": address or source.address}
        if archive and archive != source.archive:
            every = max(source.runs_every, MODELS[archive].runs_every)
            changes = {
                "archive": archive,
                "address": address,
                "runs_every": every,
                "lead": source.lead or HOUR,
            }
        sources[name] = source.model_copy(update=changes)
    return sampling.model_copy(update={"sources": sources})


@dataclass(frozen=True)
class Cycle:
    run: datetime
    times: list[datetime]
    outputs: dict[Output, ModelOutput]
    """Every file that may be read, with the counters' history."""
    required: set[Output]


class Cycles:
    """The runs that suit a plan. They are named for those of its most frequent source."""

    def __init__(self, plan: Plan, last_lead: timedelta | None = None) -> None:
        self.plan, self.last_lead = plan, last_lead
        self.catalogue = load_catalogue(plan.sampling.fields)
        for feed in plan.feeds:
            if feed.source.archive not in MODELS or feed.source.lead is None:
                raise InputError(
                    "The model does not say which forecast model's runs it reads. Name one with --archive: "
                    f"{', '.join(MODELS)}."
                )
        self.source = min((feed.source for feed in plan.feeds), key=lambda source: source.runs_every)
        self.lead, self.every = self.source.lead or timedelta(0), self.source.runs_every
        self.complete_after = max(self.source.delay, MODELS[str(self.source.archive)].complete_after)
        self.warm_up = max(
            (each.counter.warm_up for each in plan.columns if each.counter), default=timedelta(0)
        )
        # Later leads move every member's run by the same time, which only sources in step allow.
        self._in_step = all(
            feed.source.runs_every == self.every
            and not ((feed.source.lead or self.lead) - self.lead) % self.every
            for feed in plan.feeds
        )

    def newest(self, time: datetime) -> datetime:
        """The last run, up to `time`, that training would have read."""
        run = floor_time(time, self.every)
        for back in range(24):
            if self._times_from(earlier := run - back * self.every, self.every):
                return earlier
        raise InputError("The model's `hours` fit none of its source's runs. Check its recipe.")

    def _times_from(self, run: datetime, length: timedelta) -> list[datetime]:
        hours, step, first = self.plan.sampling.cases.hours, self.plan.step, run + self.lead
        first += (floor_time(first, step) - first) % step
        steps = (first + step * number for number in range(-((first - run - self.lead - length) // step)))
        return [time for time in steps if not hours or (time.hour in hours and not time.minute)]

    def cycle(self, run: datetime, counted_until: datetime | None) -> Cycle:
        """`counted_until` is the last hour in the counters' state."""
        columns, counters, step = list(self.plan.columns), self.plan.counters, self.plan.step
        times = self._times(run)
        first = times[0] - self.warm_up
        if counted_until and counted_until + step >= first - self.every:
            first = counted_until + step
        between = (times[-1] - step * back for back in range((times[-1] - first) // step + 1))
        required, possible = self._read(run, dict.fromkeys(times, columns))
        history, more = self._read(run, dict.fromkeys(between, counters))
        fields: dict[Output, set[str]] = {}
        for reads in (required, possible, history, more):
            for output, names in reads.items():
                if output in required or _exists(output):
                    fields.setdefault(output, set()).update(names)
        outputs = {output: self._download(output, names) for output, names in fields.items()}
        return Cycle(run, times, outputs, set(required))

    def _times(self, run: datetime) -> list[datetime]:
        """The times that training would take from the run, and then later ones as far as it reaches."""
        times, columns = self._times_from(run, self.every), list(self.plan.columns)
        for time in self._times_from(run, _LONGEST_RUN)[len(times) :] if self._in_step else ():
            (outputs, _), (trained, _) = (
                self._read(run, {time: columns}),
                fields_by_output(schedule({time: columns})),
            )
            if len(outputs) < len(trained) or not all(map(_exists, outputs)):
                break
            times.append(time)
        if not (times := [time for time in times if self.last_lead is None or time - run <= self.last_lead]):
            raise InputError(f"The model's first lead is {self.lead // HOUR} h. Raise --last-lead.")
        return times

    def _read(
        self, run: datetime, wanted: Mapping[datetime, Sequence[Column]]
    ) -> tuple[dict[Output, set[str]], dict[Output, set[str]]]:
        def run_for(feed: Feed, time: datetime) -> datetime | None:
            trained = feed.run_for(time)
            return trained and trained - max(floor_time(time - self.lead, self.every) - run, timedelta(0))

        return fields_by_output(schedule(wanted, run_for))

    def _download(self, output: Output, names: set[str]) -> ModelOutput:
        feed, run, valid = output
        assert feed and run
        archive = _archive(feed)
        member = f"{feed.id}_" if feed.id in archive.members else ""
        path = _PATH.format(archive=archive.name, run=run, member=member, lead=(valid - run) // HOUR)
        address = feed.source.address
        return ModelOutput(
            path, archive, run, valid - run, frozenset(names), feed.id, address, self.catalogue
        )


def _archive(feed: Feed) -> ModelArchive:
    return MODELS[str(feed.source.archive)]


def _exists(output: Output) -> bool:
    feed, run, valid = output
    return bool(feed and run and _archive(feed).has(run, valid - run))
