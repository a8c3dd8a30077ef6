"""Nothing from the future: every input must be published by the issue time."""

from datetime import timedelta

from ..recipe.base import format_duration
from ..recipe.sampling_labels import SiteLabel
from .plan import Plan

_NOW = timedelta(0)


def timing_problems(plan: Plan) -> list[str]:
    sampling, issued = plan.sampling, plan.sampling.cases.issued
    if issued is None:
        if plan.observed:
            return ["A latest observation needs an issue time. Set cases.issued."]
        if sampling.cases.diagnosis or not sampling.sources:
            return []
        return [
            "Say when the forecast is issued, as in cases.issued = '1 h' for an hour before each row's time. "
            "If the inputs are a reanalysis or a hindcast, set cases.diagnosis = true."
        ]
    problems = []
    for feed in plan.feeds:
        source = feed.source
        if source.lead is not None:
            published = source.delay - source.lead - feed.member.lag
            remedy = "Lengthen its lead"
        else:
            reads = [column for column in plan.columns if feed in column.feeds]
            last = max(
                each.shift + (each.summary.window[1] if each.summary.window else _NOW) for each in reads
            )
            published, remedy = last + source.delay, "Give it a lead"
        if published > -issued:
            problems.append(
                f"The source {feed.source_name!r} is published {format_duration(published + issued)} "
                f"after the forecast is issued. {remedy}, shorten cases.issued, or declare a diagnosis."
            )
    for steps in plan.observed:
        label = sampling.labels[str(steps.observed)]
        delay = sampling.observations[sampling.observations_of(str(steps.observed))].delay
        if isinstance(label, SiteLabel) and -issued - delay >= label.match[0]:
            problems.append(
                f"The feature {steps.name!r} could be the label's own reading. Lengthen cases.issued."
            )
    return list(dict.fromkeys(problems))
