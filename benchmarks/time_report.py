"""Drawing a run's figures and writing its report, beside plain matplotlib."""

from pathlib import Path
from unittest.mock import patch

import pandas as pd

import stormgrove as sg
from stormgrove.study import running
from stormgrove.tables import write_table

from .harness import Result, timed
from .jobs import report_size, scratch_folder
from .peers import study
from .tables import simulated_stations

ROWS, PEERS_FIGURES = 10_000, 6


def run(size):
    table = simulated_stations(size.of(ROWS))
    with scratch_folder():
        write_table(table, "table.csv")
        with patch.object(running, "write_report", wraps=running.write_report) as writer:
            done = sg.train(
                "table.csv", target="road", event="<=0", site="station", learner="forest", out="run"
            )
        page, rows = writer.call_args.args[0], done.predictions.sort_values("row")
        seconds, _ = timed(lambda: running.write_report(page, Path("again")), patience=4)
        drawn = rows["observed"].to_numpy(), rows["forecast"].to_numpy(), pd.Series(range(20))
        scale = len(list(Path("again/figures").iterdir())) / PEERS_FIGURES
        peer = size.peer(lambda: study.draw_figures(table, *drawn, "peer"), scale, patience=4)
        note = f"{report_size('again')}; the peer is scaled from {PEERS_FIGURES} plain figures"
    yield Result(
        "Draw the figures and write the report",
        f"{len(table):,} rows",
        seconds,
        "matplotlib",
        peer,
        note=note,
    )
