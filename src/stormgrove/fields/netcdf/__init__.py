"""NetCDF and Zarr: WRF's own layout, and the CF conventions, which ERA5 follows."""
