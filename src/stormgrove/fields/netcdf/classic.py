"""How long a classic NetCDF file must be. The library reads zeros past its end, without complaint."""

import math
from typing import BinaryIO

_TYPE_SIZES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)


def promised_size(file: BinaryIO) -> int:
    """Where the header says that the last value ends; 0 in any other format."""
    magic, version = file.read(3), file.read(1)
    if magic != b"CDF":
        return 0

    def number(size: int = 8 if version == b"\5" else 4) -> int:
        return int.from_bytes(file.read(size))

    def skip(item_size: int = 1) -> None:
        file.seek(_padded(item_size * number()), 1)

    def entries() -> range:
        number(4)
        return range(number())

    def skip_attributes() -> None:
        for _ in entries():
            skip()
            skip(_TYPE_SIZES[number(4)])

    records, lengths = number(), []
    for _ in entries():
        skip()
        lengths.append(number())
    skip_attributes()
    end, record_end, record_parts = 0, 0, []
    for _ in entries():
        skip()
        shape = [lengths[number()] for _ in range(number())]
        skip_attributes()
        size = _TYPE_SIZES[number(4)] * math.prod(filter(None, shape))
        number()
        start = number(4 if version == b"\1" else 8)
        if 0 in shape:  # The unlimited dimension: such variables take turns, a record at a time.
            record_end = max(record_end, start + size)
            record_parts.append(size)
        else:
            end = max(end, start + size)
    stride = sum(map(_padded, record_parts) if len(record_parts) > 1 else record_parts)
    return max(end, record_end + (records - 1) * stride if records else 0)


def _padded(size: int) -> int:
    return size + -size % 4
