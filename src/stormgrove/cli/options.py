"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

TableFile = Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV, Parquet, Feather or xlsx.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.sgm, or the run folder that holds it.")]
RecipeFile = Annotated[Path, Argument(metavar="RECIPE", help="A TOML recipe.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="The data folder, in place of the recipe's.")]
RunFolder = Annotated[Path | None, Option(metavar="DIR", help="The run folder; by default under runs/.")]
Event = Annotated[
    str | None, Option(metavar="RULE", help='What counts as the event: "<=0", or words: "ice,snow".')
]
Time = Annotated[str | None, Option(metavar="COL", help="Valid times; by default the lone date column.")]
Site = Annotated[str | None, Option(metavar="COL", help="Names of sites.")]
Group = Annotated[str | None, Option(metavar="COL", help="Storms or other groups, which are kept whole.")]
Baselines = Annotated[list[str] | None, Option(metavar="COL,COL", help="Forecasts to compare with.")]
Exceedance = Annotated[
    list[str] | None, Option(metavar="RULE", help='For amounts, add the probability of this, such as ">=25".')
]
Confirm = Annotated[
    list[str] | None,
    Option(metavar="COL,COL", help="Columns to use although they seem to be in other units."),
]
Seed = Annotated[int, Option(metavar="N", min=0, help="The seed of every random choice.")]
Workers = Annotated[int | None, Option(metavar="N", help="Local processes to share the work among.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to hand the work to.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def names(given: list[str] | None) -> list[str]:
    """Names from an option that may be repeated or hold commas. A name with a comma goes in double quotes."""
    import csv

    return [
        name.strip() for row in csv.reader(given or [], skipinitialspace=True) for name in row if name.strip()
    ]
