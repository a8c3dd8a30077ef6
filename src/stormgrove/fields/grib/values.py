"""Unpacking a GRIB field."""

import struct
import sys

import numpy as np
from numpy.typing import NDArray

from .messages import Message, handle_of, load_eccodes, signed

_MISSING = 2.0**126
_JPEG = 40
_GROUPS = struct.Struct(">I2BIBIB")
_FEW_POINTS = 20_000
_POINTS_THAT_REPAY_NUMBA = 80_000_000
_points_so_far = 0


def unpack(message: Message) -> NDArray[np.floating]:
    """A new array of values in the file's order, with NaN where missing."""
    packing = message.packing
    template = int.from_bytes(packing[9:11]) if len(packing) >= 20 and not message.bitmap else None
    whole = template == 0 or (template in (2, 3) and len(packing) >= 43 + 2 * template and not packing[22])
    if whole and (values := _unpack_whole(message, grouped=template != 0)) is not None:
        return values
    if not _is_consistent(message):
        raise message.damaged("has damaged values")
    eccodes = load_eccodes()
    with handle_of(message) as handle:
        if not whole:
            # The default marker, 9999, is a value that real fields hold.
            eccodes.codes_set_double(handle, "missingValue", _MISSING)
        values = eccodes.codes_get_values(handle)
    if not whole:
        values[values == _MISSING] = np.nan
    return values


def _numbers(octets: bytes, count: int, bits: int) -> NDArray[np.float64]:
    digits = np.unpackbits(np.frombuffer(octets, np.uint8), count=count * bits) if bits else np.zeros(0)
    return digits.reshape(count, bits) @ 2.0 ** np.arange(bits)[::-1]


def _is_consistent(message: Message) -> bool:
    """Whether the data hold what the header says. Where they do not, ecCodes ends the process."""
    packing, start = message.packing, message.data[0] + 5
    count, template = int.from_bytes(packing[5:9]), int.from_bytes(packing[9:11])
    room = message.data[1] - start
    if template == _JPEG and room > 24:
        mark, width, height, left, top = struct.unpack(">4s4x4I", message.stored((start, start + 24)))
        return mark != b"\xff\x4f\xff\x51" or (width * height, left, top) == (count, 0, 0)
    if template not in (2, 3) or not room:
        return True
    if len(packing) < 43 + 2 * template:
        return False
    groups, least_width, width_bits, least_length, step, last, length_bits = _GROUPS.unpack_from(packing, 31)
    sizes = [(packing[47] + 1) * packing[48] if template == 3 else 0]
    sizes += [-(-groups * bits // 8) for bits in (packing[19], width_bits, length_bits)]
    if groups > count or sum(sizes) > room or max(packing[19], width_bits, length_bits) > 32:
        return False
    if not groups:
        return True
    lists = message.stored((start + sum(sizes[:2]), start + sum(sizes)))
    widths = least_width + _numbers(lists, groups, width_bits)
    lengths = least_length + step * _numbers(lists[sizes[2] :], groups, length_bits)
    lengths[-1] = last
    return bool(lengths.sum() == count and widths.max() <= 64 and widths @ lengths <= 8 * (room - sum(sizes)))


def _unpack_whole(message: Message, *, grouped: bool) -> NDArray[np.floating] | None:
    """The commonest packings, where we are quicker than ecCodes. The values are the same."""
    count, reference, bits = struct.unpack_from(">I2xf4xB", message.packing, 5)
    binary, decimal = signed(message.packing[15:17]), signed(message.packing[17:19])
    if max(abs(binary), abs(decimal)) > 300:
        return None
    if bits == 0:
        return None if grouped else np.full(count, reference, np.float32)
    scaling = reference, 2.0**binary, 10.0**-decimal
    if count > _FEW_POINTS and _kernel_pays(count):
        return _by_kernel(message, count, bits, scaling, grouped)
    if grouped or count * bits > 8 * (message.data[1] - message.data[0] - 5):
        return None
    if bits in (8, 16, 32):
        codes = np.frombuffer(message.stored(message.data), f">u{bits // 8}", count, 5)
    elif count <= _FEW_POINTS and bits < 32:
        codes = _numbers(message.stored(message.data)[5:], count, bits)
    else:
        return None
    values = codes * scaling[1]
    values += reference
    values *= scaling[2]
    return values


def _kernel_pays(points: int) -> bool:
    """Loading numba takes as long as ecCodes does over forty full grids, so a short job goes without."""
    global _points_so_far
    _points_so_far += points
    return "numba" in sys.modules or _points_so_far > _POINTS_THAT_REPAY_NUMBA


def _by_kernel(
    message: Message, count: int, bits: int, scaling: tuple[float, ...], grouped: bool
) -> NDArray[np.float32] | None:
    from .group_kernel import unpack_groups

    packing, data = message.packing, message.stored((message.data[0] + 5, message.data[1] + 4))
    # Simple packing is one group.
    groups = _GROUPS.unpack_from(packing, 31) if grouped else (1, bits, 0, 0, 0, count, 0)
    order, size = packing[47:49] if packing[10] == 3 else (0, 0)
    skipped = (order + 1) * size
    if order > 2 or size > 4 or bool(order) != bool(size) or skipped > len(data) - 4 or groups[0] > count:
        return None
    first, second = int.from_bytes(data[:size]), int.from_bytes(data[size : 2 * size])
    differences = order, first, second, signed(data[skipped - size : skipped]) if order else 0
    octets, values = np.frombuffer(data, np.uint8)[skipped:], np.empty(count, np.float32)
    fits = unpack_groups(octets, (groups[0], bits * grouped, *groups[1:]), differences, scaling, values)
    return values if fits else None
