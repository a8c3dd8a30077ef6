import pytest

from stormgrove.observations import read_observations


@pytest.fixture
def read(tmp_path):
    """Read text as if it were a file of this name."""

    def read(content, name="observed", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_observations(path, **options)

    return read
