"""Unpacking a GRIB field."""

import struct

import numpy as np
from numpy.typing import NDArray

from .messages import Message, handle_of, load_eccodes, signed

_MISSING = 2.0**126
_FEW_POINTS = 20_000


def unpack(message: Message) -> NDArray[np.floating]:
    """Values in the file's order, with NaN where missing."""
    if (values := _unpack_simple(message)) is not None:
        return values
    eccodes = load_eccodes()
    complex_packing = message.packing[9:11] in (b"\0\2", b"\0\3")
    whole = (
        message.edition == 2 and not message.bitmap and complex_packing and message.packing[22:23] == b"\0"
    )
    with handle_of(message) as handle:
        if not whole:
            # The default marker, 9999, is a value that real fields hold.
            eccodes.codes_set_double(handle, "missingValue", _MISSING)
        values = eccodes.codes_get_values(handle)
    if not whole:
        values[values == _MISSING] = np.nan
    return values


def _unpack_simple(message: Message) -> NDArray[np.floating] | None:
    """Simple packing of few points or whole bytes, which NumPy finishes before ecCodes has started."""
    packing = message.packing
    if packing[9:11] != b"\0\0" or message.bitmap or len(packing) < 20:
        return None
    count, reference, bits = struct.unpack_from(">I2xf4xB", packing, 5)
    binary, decimal = signed(packing[15:17]), signed(packing[17:19])
    if max(abs(binary), abs(decimal)) > 300:
        return None
    if bits == 0:
        return np.full(count, reference, np.float32)
    if count * bits > 8 * (message.data[1] - message.data[0] - 5):
        return None
    if bits in (8, 16, 32):
        codes = np.frombuffer(message.stored(message.data), f">u{bits // 8}", count, 5)
    elif count <= _FEW_POINTS and bits < 32:
        octets = np.frombuffer(message.stored(message.data), np.uint8, offset=5)
        codes = np.unpackbits(octets, count=count * bits).reshape(count, bits) @ 2.0 ** np.arange(bits)[::-1]
    else:
        return None
    values = codes * 2.0**binary
    values += reference
    values *= 10.0**-decimal
    return values
