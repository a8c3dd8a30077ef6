"""Maps of scores and counts by site."""

from functools import partial

import numpy as np

from ...report import Picture, Section
from ...report.figures.maps import site_map
from ...verification import score_named
from ...verification.cases import Cases
from ...verification.contest import MAIN
from ...verification.groups import Groups, group_places, numeric_column
from ...verification.totals import Totals
from .context import HeldOut, Part, shown

# A site with fewer cases is drawn in grey, since its score is mostly chance.
FEWEST_AT_SITE = 10


def _by_site(cases: Cases, sites: Groups, score: str) -> np.ndarray:
    values, compute = np.full(len(sites.labels), np.nan), score_named(score)
    for at, rows in sites.rows():
        if len(rows) >= FEWEST_AT_SITE:
            values[at] = compute.of(Totals(cases.take(rows)))[0]
    return values


def _score_maps(held: HeldOut, sites: Groups, draw: partial, score: str) -> list[Part]:
    baseline = held.settings.map_baseline or next(iter(held.strongest_baselines), None)
    contest = held.contest.against([baseline] if baseline else [])
    sites, entries = sites.take(contest.shared_rows), contest.shared().entries
    values = {name: _by_site(cases, sites, score) for name, cases in entries.items()}
    if np.isnan(values[MAIN]).all():
        return []
    label, signed = held.label(score), score == "bias"
    mapped = [
        name
        for name in values
        if name == MAIN or name in held.informed_baselines or held.settings.map_baseline
    ]
    low, high = np.nanquantile([values[name] for name in mapped], [0.02, 0.98])
    grey = f" Grey sites have fewer than {FEWEST_AT_SITE} cases or no score." * bool(
        np.isnan(values[MAIN]).any()
    )
    limits = (-max(-low, high), max(-low, high)) if signed else (low, high)
    parts: list[Part] = [
        Picture(
            f"map-{score}-{shown(name)}",
            partial(draw, values[name], label=label, title=shown(name), limits=limits, diverging=signed),
            f"{shown(name)}: {label} by site.{grey}",
        )
        for name in mapped
    ]
    if baseline and (signed or score_named(score).direction < 0):
        with np.errstate(divide="ignore", invalid="ignore"):
            ours, theirs = np.abs(values[MAIN]), np.abs(values[baseline])
            # Where the baseline makes no error the ratio is infinite, and the site must still count.
            change = np.minimum(100 * np.where(ours == theirs, 0, ours / theirs - 1), 1e6)
        known = change[np.isfinite(change)]
        reach = min(100, np.quantile(np.abs(known), 0.98)) if len(known) else 100
        label = f"Change in {'absolute bias' if signed else held.label(score, unit=False)} (%)"
        title = f"Model against {shown(baseline)}"
        caption = f"{title}. The model is better (blue) at {(known < 0).sum():,} of {len(known):,} sites."
        picture = partial(draw, change, label=label, title=title, limits=(-reach, reach), diverging=True)
        parts.append(Picture(f"map-{score}-change", picture, caption))
    return parts


def map_section(held: HeldOut) -> Section:
    scores = [name.lower() for name in held.settings.map_scores or [held.headline]]
    for name in scores:
        score_named(name, held.kind)
    table = held.table
    if not {"latitude", "longitude"} <= set(table) or (sites := group_places(table)) is None:
        return Section("Maps", [])
    position = table[["latitude", "longitude"]].groupby(sites.codes).first().reindex(range(len(sites.labels)))
    if position.dropna().empty:
        return Section("Maps", [])
    draw = partial(site_map, position["latitude"].to_numpy(), position["longitude"].to_numpy())
    parts = [part for score in scores for part in _score_maps(held, sites, draw, score)]
    counted = "Events" if held.kind == "event" else "Cases"
    counts = sites.counts(held.contest.main.observed if held.kind == "event" else None)
    parts.append(
        Picture(
            f"map-{counted}",
            partial(draw, counts, label=counted, limits=(0, counts.max())),
            f"Held-out {counted.lower()} at each of {len(counts):,} sites.",
        )
    )
    for name in held.settings.site_columns:
        values = sites.means(numeric_column(table[name]))
        parts.append(
            Picture(
                f"map-{name}", partial(draw, values, label=name + held.unit_of(name)), f"Mean {name} by site."
            )
        )
    return Section("Maps", parts)
