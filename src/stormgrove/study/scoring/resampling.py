"""How much the intervals depend on what is resampled."""

from collections.abc import Sequence
from dataclasses import replace

from ...report import Section, Table
from ...verification.blocks import make_blocks
from ...verification.contest import MAIN
from ...verification.summary import arranged
from .context import HeldOut, Part, shown
from .tables import cell
from .variants import Sweep


def resampling_section(held: HeldOut, sweeps: Sequence[Sweep]) -> Section:
    swept = {name for sweep in sweeps for name in sweep.columns.values()}
    rivals = [name for name in (*held.variants, *held.informed_baselines) if name not in swept]
    results = {held.contest.blocks.noun: {name: held.result(name) for name in (MAIN, *rivals)}}
    for method in held.settings.compare_resampling:
        blocks = make_blocks(held.table, held.settings.model_copy(update={"resample": method}))
        if blocks.noun not in results:
            contest = replace(held.contest.against(rivals), blocks=blocks)
            result = contest.assess(held.leading_scores)
            results[blocks.noun] = {MAIN: result} | result["rivals"]
            stored = arranged(result, held.roster) | {"intervals": contest.intervals()}
            held.scores.setdefault("resampled", {})[method] = stored
    if len(results) == 1:
        return Section("Other intervals", [])
    rows = [
        [
            shown(name),
            noun,
            *(cell(own[name]["scores"], score) for score in held.leading_scores),
            cell(own[name].get("difference"), held.headline),
        ]
        for name in (MAIN, *rivals)
        for noun, own in results.items()
    ]
    header = ["Forecast", "Resampling", *map(held.label, held.leading_scores)]
    parts: list[Part] = [
        f"The rest of this page resamples {held.contest.blocks.noun}. Resampling smaller pieces treats cases "
        "that share weather as independent, which makes intervals too narrow.",
        Table([*header, f"Model's {held.label(held.headline)} minus this"], rows),
    ]
    return Section("Other intervals", parts)
