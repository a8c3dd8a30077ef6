import pytest

from stormgrove.fields import FieldIndex


@pytest.fixture
def index_of(tmp_path):
    def build(dataset, **options):
        dataset.to_netcdf(tmp_path / "a.nc")
        return FieldIndex(tmp_path / "a.nc", **options)

    return build
