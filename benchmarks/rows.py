"""Results as rows of a table. A row maps the title of each column to its text."""

from .harness import GOAL, GROWTH

FASTEST_GROWTH = 1.3 * GROWTH
GROWTH_COLUMNS = ["Group", "Job", "Usual", "Ten times", "Seconds", "Time grows", "Peak, MB", "Memory grows"]


def figure(value, suffix=""):
    return "" if value is None else f"{value:,.0f}{suffix}" if value >= 99.95 else f"{value:.3g}{suffix}"


def size_columns(size):
    return [f"{size.capitalize()} input", f"Ours / peer, s ({size})", f"Ratio ({size})"]


def columns(*sizes):
    return ["Job", "Peer", *(title for size in sizes for title in size_columns(size)), "Target", "Note"]


def row(result, size):
    """Targets above the common goal are set for real work, so a small input is held only to that goal."""
    target = result.target if result.ratio else None
    least = target and (min(target, GOAL) if size == "small" else target)
    ratio = figure(result.ratio, "×") + (" **missed**" if least and result.ratio < least else "")
    seconds = " / ".join(figure(each) for each in (result.seconds, result.peer_seconds) if each is not None)
    cells = [result.job, result.peer, result.given, "**failed**" if result.failed else seconds, ratio]
    return dict(zip(columns(size), [*cells, figure(target, "×"), result.note], strict=True))


def growth_rows(group, usual, large):
    """A row for each job that was timed on both inputs, and for each failure."""
    before, rows = {each.job: each for each in usual}, {}
    for after in large:
        first = before.get(after.job)
        if first and first.seconds and after.seconds:
            rows[after.job] = [first.given, after.given]
            for pair in (first.seconds, after.seconds), (first.peak, after.peak):
                ratio = pair[1] / pair[0]
                flag = " **steep**" if ratio > FASTEST_GROWTH else ""
                rows[after.job] += [" → ".join(map(figure, pair)), f"{ratio:.1f}×{flag}"]
    for column, results in enumerate((usual, large)):
        for each in (each for each in results if each.failed):
            rows.setdefault(each.job, [""] * 6)[column] = f"**failed**: {each.note}"
    return [dict(zip(GROWTH_COLUMNS, [group, job, *cells], strict=True)) for job, cells in rows.items()]


def line(cells):
    return f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |"


def heading(titles):
    return f"{line(titles)}\n{'|---' * len(titles)}|"
