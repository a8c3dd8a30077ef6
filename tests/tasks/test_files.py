import errno
import os

import numpy as np
import pytest

from stormgrove.tasks import StageCache, atomic_path, file_stamp, fingerprint, write_text


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "scores.json"
    write_text(path, "old")
    with pytest.raises(OSError, match=r"/scores\.json") as caught, atomic_path(path) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.errno == errno.ENOSPC
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_stage_runs_once_for_each_key(tmp_path):
    cache, calls = StageCache(tmp_path), []
    for key in ("a", "a", "b"):
        cache.ensure("stage", key, ".txt", lambda path: (calls.append(1), path.write_text("x")))
    assert len(calls) == 2


def test_a_file_changed_with_its_size_and_date_kept_gets_a_new_stamp(tmp_path):
    path, other = tmp_path / "a.csv", tmp_path / "b.csv"
    path.write_text("1")
    before, status = file_stamp(path), path.stat()
    other.write_text("2")
    while other.stat().st_ctime_ns == status.st_ctime_ns:
        other.touch()
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(path)
    assert file_stamp(path) != before


def test_fingerprints_see_every_element_and_ignore_key_order():
    values = np.zeros(5000)
    changed = values.copy()
    changed[2500] = 1
    assert fingerprint(values) != fingerprint(changed)
    assert fingerprint(values) != fingerprint(values.reshape(50, 100))
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1})


def test_another_release_has_its_own_stages(monkeypatch):
    before = fingerprint("settings")
    monkeypatch.setattr("stormgrove.tasks.cache.__version__", "99")
    assert fingerprint("settings") != before
