import os
import threading
import time

import pytest

from stormgrove.errors import InputError
from stormgrove.tasks import Executor, limit_threads, map_threads, open_executor, thread_count, track


def test_nested_threads_share_one_budget():
    with limit_threads(4):
        assert map_threads(lambda _: thread_count(), range(2)) == [2, 2]
        assert map_threads(lambda _: thread_count(), range(9)) == [1] * 9


def test_tasks_after_the_first_run_side_by_side():
    both = threading.Barrier(2, timeout=20)

    def task(number):
        if number:
            both.wait()
        return number, thread_count()

    with limit_threads(4):
        assert Executor(2).map(task, range(3), "Tasks") == [(0, 4), (1, 2), (2, 2)]


def test_an_interruption_ends_the_long_work_of_other_threads():
    started, steps = threading.Event(), []

    def task(number):
        if number == 0:
            started.wait(20)
            raise KeyboardInterrupt
        for step in track(range(2000), "Steps"):
            started.set()
            steps.append(step)
            time.sleep(0.01)

    with limit_threads(2), pytest.raises(KeyboardInterrupt):
        map_threads(task, range(2))
    assert 0 < len(steps) < 2000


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


def test_an_error_ends_the_other_workers_tasks(tmp_path):
    def task(number):
        if number:
            (tmp_path / str(os.getpid())).touch()
            time.sleep(60)
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        raise InputError("Bad input.")

    with open_executor(workers=2) as executor, pytest.raises(InputError, match="Bad input"):
        executor.map(task, range(2), "Tasks")
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(tmp_path.iterdir()).name), 0)
