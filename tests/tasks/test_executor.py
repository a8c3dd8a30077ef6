import os

import pytest

from stormgrove.errors import InputError
from stormgrove.tasks import limit_threads, map_threads, open_executor, thread_count


def test_nested_threads_share_one_budget():
    with limit_threads(4):
        assert map_threads(lambda _: thread_count(), range(2)) == [2, 2]
        assert map_threads(lambda _: thread_count(), range(9)) == [1] * 9


def test_a_task_whose_worker_dies_is_run_again(tmp_path):
    def square(number):
        if number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(9)
        return number**2, thread_count()

    with limit_threads(2), open_executor(workers=2) as executor:
        assert executor.map(square, range(4), "Squares") == [(0, 1), (1, 1), (4, 1), (9, 1)]
    assert (tmp_path / "died").exists()


def test_a_task_that_always_kills_its_worker_is_an_error():
    with open_executor(workers=2) as executor, pytest.raises(InputError, match="fewer --workers"):
        executor.map(os._exit, [9], "Exits")
