import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files, which are not ours to ship."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STORMGROVE_TEST_DATA", beside))
    if not folder.is_dir():
        pytest.skip("real test files are absent; set STORMGROVE_TEST_DATA to their folder")
    return folder


@pytest.fixture
def pages(monkeypatch):
    """The pages that runs would write. Drawing them takes longer than a small run itself."""
    written = []
    monkeypatch.setattr("stormgrove.study.running.write_report", lambda page, *_, **__: written.append(page))
    return written


@pytest.fixture
def server(monkeypatch):
    """The archives, played on loopback."""
    from tests.builders.archive_server import guarded_server

    yield from guarded_server(monkeypatch)
