import pytest

from tests.builders.freezing import write_run


@pytest.fixture(scope="package")
def files(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"))
