"""The demonstrations. They have one size and no peer, so the sizes choose among them."""

from dataclasses import replace
from functools import partial

import stormgrove as sg

from .harness import attempt
from .jobs import Job, first_use, run_jobs, scratch_folder

ROAD = Job("", "demo --out road", partial(sg.demo, out="road"), writes="road")
SIMULATED = [Job(name, f"demo {name} --out {name}", writes=name) for name in ("severe", "gust", "cells")]


def run(size):
    given = "100,000 real rows"
    with scratch_folder():
        if size.name == "paper":
            yield from run_jobs(SIMULATED, "simulated files, which it writes", size)
        elif size.name == "small":
            yield from run_jobs([replace(ROAD, call=None)], given, size)
        else:
            yield from run_jobs([ROAD], given, size)
            yield from attempt(first_use, ROAD, given)
