"""GRIB1 and GRIB2. Headers are read here, which is many times quicker than asking ecCodes; it unpacks values."""
