"""Time every command and public function beside its peer. docs/speed.md gives the method."""

import argparse
import sys
import time

from . import groups, page, rows
from .harness import Size

GROUPS = {
    "small": groups.NAMES,
    "usual": groups.NAMES,
    "growth": groups.WITH_GROWTH,
    "paper": groups.WITH_PAPER_SIZE,
}


def beside_peers(name, size, to_page):
    print(rows.heading(rows.columns(size)), flush=True)
    results = []
    for result in groups.results_of(f"benchmarks.time_{name}", Size(size)):
        results.append(result)
        print(rows.line(rows.row(result, size).values()), flush=True)
    if to_page:
        page.write_size(page.PAGE, name, size, [rows.row(each, size) for each in results])
    return results


def growth(name, to_page):
    usual, large = (
        list(groups.results_of(f"benchmarks.time_{name}", Size(size, for_growth=True)))
        for size in ("usual", "large")
    )
    table = rows.growth_rows(name, usual, large)
    print(rows.heading(rows.GROWTH_COLUMNS), *(rows.line(row.values()) for row in table), sep="\n")
    if to_page:
        page.write_growth(page.PAGE, name, table)
    return usual + large


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(groups.NAMES)}; all by default")
    parser.add_argument(
        "--size",
        nargs="+",
        choices=GROUPS,
        default=["usual"],
        help="growth times our side alone, at the usual size and at ten times it, under a memory cap",
    )
    parser.add_argument("--page", action="store_true", help="put the results in docs/speed.md")
    options = parser.parse_args()
    runs = [(name, size) for size in options.size for name in options.names or GROUPS[size]]
    runs = [(name, size) for name, size in runs if name in GROUPS[size]]
    if unknown := set(options.names) - {name for name, _ in runs}:
        parser.error(f"no group called {', '.join(sorted(unknown))} runs at that size")
    failures = []
    for name, size in runs:
        print(f"\n### {name}, {size}\n", flush=True)
        start = time.perf_counter()
        results = growth(name, options.page) if size == "growth" else beside_peers(name, size, options.page)
        print(f"\nThat took {time.perf_counter() - start:.0f} s.", flush=True)
        failures += [f"Failed in {name}, {size}: {each.job}" for each in results if each.failed]
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
