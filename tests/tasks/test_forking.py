import os
import sys

import pytest

from stormgrove.errors import InputError
from stormgrove.tasks import limit_threads, map_forked


def test_closures_run_in_other_processes_and_come_back_in_order():
    offset = 10
    with limit_threads(2):
        numbers, processes = zip(*map_forked(lambda at: (at + offset, os.getpid()), 7), strict=True)
    assert numbers == tuple(range(10, 17))
    assert (len(set(processes)) > 1) == (sys.platform == "linux")


def test_an_error_comes_back():
    def fail_late(at):
        if at == 5:
            raise InputError("the sixth")

    with limit_threads(2), pytest.raises(InputError, match="the sixth"):
        list(map_forked(fail_late, 7))
