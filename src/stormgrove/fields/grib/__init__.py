"""GRIB1 and GRIB2. ecCodes unpacks values; headers are read here, which is many times quicker."""
