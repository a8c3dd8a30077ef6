"""GRIB2's complex packing: whole numbers in groups, each with a base and a width in bits."""

import numpy as np
from numba import njit

_WIDEST = 25
"""Wherever they start, so many bits lie within four bytes."""


@njit(cache=True, nogil=True, inline="always")
def _take(octets: np.ndarray, bit: int, width: int) -> int:
    at = np.uint64(bit >> 3)
    word = np.uint32(
        octets[at] << 24
        | octets[at + np.uint64(1)] << 16
        | octets[at + np.uint64(2)] << 8
        | octets[at + np.uint64(3)]
    )
    return int(word) >> (32 - (bit & 7) - width) & ((1 << width) - 1)


@njit(cache=True, nogil=True)
def unpack_groups(
    octets: np.ndarray, groups: tuple, differences: tuple, scaling: tuple, out: np.ndarray
) -> bool:
    """Fill `out`, or return False if the groups do not fit. `octets` end with four spare ones.

    The groups' bases, widths and lengths come first, each list in whole bytes, and then their members.
    """
    count, base_bits, least_width, width_bits, least_length, length_step, last_length, length_bits = groups
    order, first, second, least = differences
    reference, binary, decimal = scaling
    widths = (count * base_bits + 7) & ~7
    lengths = widths + ((count * width_bits + 7) & ~7)
    bit, end = lengths + ((count * length_bits + 7) & ~7), 8 * (len(octets) - 4)
    if bit > end or max(base_bits, width_bits, length_bits) > _WIDEST:
        return False
    point = value = slope = 0
    for group in range(count):
        base = _take(octets, group * base_bits, base_bits) + least
        width = least_width + _take(octets, widths + group * width_bits, width_bits)
        length = least_length + length_step * _take(octets, lengths + group * length_bits, length_bits)
        stop = point + (length if group < count - 1 else last_length)
        if width > _WIDEST or stop > len(out) or bit + width * (stop - point) > end:
            return False
        while point < stop:
            number = base + _take(octets, bit, width)
            if point < order:
                value, slope = (second if point else first), second - first
            else:
                slope = slope + number if order == 2 else number
                value = value + slope if order else slope
            out[np.uint64(point)] = (value * binary + reference) * decimal
            point += 1
            bit += width
    return point == len(out)
