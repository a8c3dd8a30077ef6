"""The tables of docs/speed.md. Each lies between `<!-- NAME -->` and `<!-- end -->`; the rest is left alone.

The page is the only store of figures, so a new run is merged into the table that is there.
"""

import re
from pathlib import Path

from .rows import GROWTH_COLUMNS, columns, heading, line, size_columns

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"


def write_size(page, group, size, rows):
    """Replace one size's figures. A job's target and note are those of the last size in its table."""
    name, sizes = (f"{group} at the paper's size", [size]) if size == "paper" else (group, ["small", "usual"])
    own, others = size_columns(size), [each for each in sizes if each != size]
    kept = {
        (old["Job"], old["Peer"]): old | dict.fromkeys(own, "")
        for old in read_table(page, name)
        if any(old[title] for other in others for title in size_columns(other))
    }
    merged = []
    for new in rows:
        old = kept.pop((new["Job"], new["Peer"]), {})
        merged.append(old | ({title: new[title] for title in own} if old and size != sizes[-1] else new))
    _write_table(page, name, columns(*sizes), [*merged, *kept.values()])


def write_growth(page, group, rows):
    others = [old for old in read_table(page, "growth") if old["Group"] != group]
    _write_table(page, "growth", GROWTH_COLUMNS, sorted(others + rows, key=lambda row: row["Group"]))


def read_table(page, name):
    lines = _place(page, name)[1].strip().splitlines()
    cells = [[cell.strip() for cell in each.split("|")[1:-1]] for each in lines]
    return [dict(zip(cells[0], each, strict=True)) for each in cells[2:]]


def _write_table(page, name, titles, rows):
    found = _place(page, name)
    lines = [heading(titles), *(line(row.get(title, "") for title in titles) for row in rows)]
    before, after = found.string[: found.start(1)], found.string[found.end(1) :]
    page.write_text("\n".join([before, *lines, "", after]), encoding="utf-8")


def _place(page, name):
    found = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page.read_text(encoding="utf-8"), re.DOTALL)
    if not found:
        raise LookupError(f"{page} has no place for the table: add <!-- {name} --> and <!-- end -->.")
    return found
