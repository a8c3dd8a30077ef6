"""Short vectors for numba kernels, where its compiler would not find them itself.

They are LLVM's generic vectors, which it maps onto whatever the processor has (AVX-512, AVX2, NEON).
Lanes hold int32, uint8 or floats, take the usual operators, and mix with scalars. Arrays must be contiguous,
and positions are not checked.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
CACHE_LINE = 64
WORD = 32
"""Bits in a lane."""
RUN = 64
"""Lanes whose truths fill an int64."""
SET = 64
"""Lanes in a set of rows, which has a bit for each row."""
CELL = 4
"""Lanes in a cell, the short vector that holds one row's or one bin's sums."""
LANE = np.arange(WIDTH, dtype=np.int32)

_SHARED = (
    "lanes",
    "form",
    "binning",
    "bagging",
    "cells",
    "histograms",
    "splitting",
    "packing",
    "levelwise",
    "losses",
)
"""The modules whose steps and constants are compiled into other modules' kernels."""
_STAMP = zlib.crc32(b"".join(Path(__file__).with_stem(name).read_bytes() for name in _SHARED))

intrinsic: Any = extending.intrinsic
# Steps allocate nothing, so they do without reference counts, which would cost more than a small node.
_STEP_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
step: Any = njit(nogil=True, error_model="numpy", **_STEP_OPTIONS)
_STAGE_OPTIONS: dict[str, Any] = _STEP_OPTIONS | {"forceinline": False}
stage: Any = njit(nogil=True, error_model="numpy", **_STAGE_OPTIONS)
"""A step that calls `keep_apart`."""

_INT = ir.IntType(32)
_ELEMENTS = {
    types.int32: _INT,
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.uint8: ir.IntType(8),
    types.boolean: ir.IntType(1),
}


def kernel(function: Any) -> Any:
    """Compile a function that Python calls, and cache it on disk.

    Numba notices changes only in the function's own file, so its name carries a stamp of the others.
    """
    function.__qualname__ += f"_{_STAMP:08x}"
    return njit(cache=True, nogil=True, error_model="numpy")(function)


def aligned(size: int) -> np.ndarray:
    """An empty int32 array that starts a cache line, so that no load of lanes straddles two."""
    room = np.empty(size + WIDTH, np.int32)
    return room[-room.ctypes.data % CACHE_LINE // room.itemsize :][:size]


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.dtype], self.width)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    order = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    scalar = context.cast(builder, value, given, lanes.dtype)
    single = builder.insert_element(lanes.vector(None), scalar, _INT(0))
    return _shuffle(builder, single, single, [0] * lanes.width)


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define(operation: Callable, for_integers: str, for_floats: str = "") -> None:
    """Give lanes an operator: a comparison if named by a symbol, or else the named LLVM instruction."""
    compares = not for_integers[0].isalpha()

    def result(a: Any, b: Any) -> Any:
        lanes = _first_lanes(a, b)
        return Lanes(types.boolean, lanes.width) if lanes and compares else lanes

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _first_lanes(*signature.args)
        a, b = (
            _as_lanes(context, builder, *each, lanes) for each in zip(values, signature.args, strict=True)
        )
        floats = isinstance(lanes.dtype, types.Float)
        if compares:
            of_integers = builder.icmp_unsigned if lanes.dtype == types.uint8 else builder.icmp_signed
            return (builder.fcmp_ordered if floats else of_integers)(for_integers, a, b)
        if floats:
            return getattr(builder, for_floats)(a, b, flags=["contract"])
        return getattr(builder, for_integers)(a, b)

    type_callable(operation)(lambda context: result)
    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(operation, *pair)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.xor, "xor")
_define(operator.rshift, "ashr")
_define(operator.gt, ">")
_define(operator.ge, ">=")
_define(operator.eq, "==")


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    """A pointer to `element` at the array and position that are a call's first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), element.as_pointer())


def _loader(width: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, position: Any) -> Any:
        lanes = Lanes(array.dtype, width)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, lanes.vector)
            return builder.load(address, align=array.dtype.bitwidth // 8)

        return lanes(array, position), emit

    return load


load, load_cell, load_cells = _loader(WIDTH), _loader(CELL), _loader(WIDTH * CELL)
load_word, load_run, load_set = _loader(WORD), _loader(RUN), _loader(SET)


@intrinsic
def peek(typing: Any, array: Any, position: Any) -> Any:
    """array[position] as int64, without the test for a negative position."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(
            _address(context, builder, signature, values, context.get_data_type(array.dtype))
        )
        return context.cast(builder, value, array.dtype, types.int64)

    return types.int64(array, position), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, item: Any) -> Any:
    """Write lanes, or one number, at a position."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = values[2] if isinstance(item, Lanes) else context.cast(builder, values[2], item, array.dtype)
        address = _address(context, builder, signature, values, value.type)
        builder.store(value, address, align=array.dtype.bitwidth // 8)

    return types.void(array, position, item), emit


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        form = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, into every cache, as data

    return types.void(array, position), emit


@intrinsic
def keep_apart(typing: Any) -> Any:
    """Do not inline the calling function, so that its loops have all the registers to themselves."""
    return types.void(), lambda _, builder, __, ___: builder.function.attributes.add("noinline")


def _spreader(width: int) -> Any:
    @intrinsic
    def spread(typing: Any, number: Any) -> Any:
        """The same integer in every lane."""
        lanes = Lanes(types.int32, width)
        return lanes(number), lambda context, builder, _, values: _as_lanes(
            context, builder, values[0], number, lanes
        )

    return spread


spread, spread_word, spread_set = _spreader(WIDTH), _spreader(WORD), _spreader(SET)


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    lanes = _first_lanes(yes, no)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_lanes(context, builder, *each, lanes) for each in ((values[1], yes), (values[2], no)))
        return builder.select(values[0], *choices)

    return lanes(mask, yes, no), emit


def _converter(instruction: str, dtype: Any) -> Any:
    @intrinsic
    def convert(typing: Any, given: Any) -> Any:
        lanes = Lanes(dtype, given.width)
        return lanes(given), lambda _, builder, __, values: getattr(builder, instruction)(
            *values, lanes.vector
        )

    return convert


to_float = _converter("sitofp", types.float32)
to_bits, from_bits = _converter("bitcast", types.int32), _converter("bitcast", types.float32)


def _reducer(operation: str) -> Any:
    @intrinsic
    def reduce(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            name = f"llvm.vector.reduce.{operation}.v{lanes.width}i32"
            function = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(_INT, [lanes.vector]), name
            )
            return builder.sext(builder.call(function, values), ir.IntType(64))

        return types.int64(lanes), emit

    return reduce


largest, summed, united = _reducer("smax"), _reducer("add"), _reducer("or")


@intrinsic
def to_word(typing: Any, mask: Any) -> Any:
    """A bit for each of up to 64 truths."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(*values, ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def from_word(typing: Any, word: Any) -> Any:
    lanes = Lanes(types.boolean, WORD)
    return lanes(types.int32), lambda _, builder, __, values: builder.bitcast(*values, lanes.vector)


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(*values, cgutils.false_bit)


@intrinsic
def count_true(typing: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(*values, ir.IntType(mask.width))), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def sums_before(typing: Any, lanes: Any) -> Any:
    """In each integer lane, the sum of the lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        for shift in 1, 2, 4, 8:
            shifted = _shuffle(builder, lanes.vector(None), sums, range(WIDTH - shift, 2 * WIDTH - shift))
            sums = builder.add(sums, shifted)
        return builder.sub(sums, *values)

    return lanes(lanes), emit


@intrinsic
def last_lane(typing: Any, lanes: Any) -> Any:
    """The last lane's value in every lane."""
    order = [lanes.width - 1] * lanes.width
    return lanes(lanes), lambda _, builder, __, values: _shuffle(builder, values[0], values[0], order)


@intrinsic
def unzip(typing: Any, cells: Any) -> Any:
    """WIDTH cells or pairs, as a tuple of their first entries, their second entries, and so on."""
    size = cells.width // WIDTH
    result = types.UniTuple(Lanes(cells.dtype), size)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = [_shuffle(builder, values[0], values[0], range(i, cells.width, size)) for i in range(size)]
        return context.make_tuple(builder, result, entries)

    return result(cells), emit


@step
def log(x: Any) -> Any:
    """Natural logarithm of positive lanes, to float32 precision. Zero gives a finite number."""
    exponent = to_bits(x) - 0x3F3504F3  # the bits of √½, so that the mantissa lies around one
    mantissa = from_bits(to_bits(x) - (exponent & -0x800000))
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square = z * z
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return to_float(exponent >> 23) * 0.6931471805599453 + z * series


@step
def exp(x: Any) -> Any:
    """The exponential of lanes, to float32 precision between −80 and 80, and level beyond."""
    x = where(x > 80.0, 80.0, where(x > -80.0, x, -80.0))
    shifted = x * 1.4426950408889634 + 12582912.0  # 1.5 × 2²³, which rounds to a whole number
    r = x - (shifted - 12582912.0) * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return from_bits(to_bits(series) + to_bits(shifted) * 0x800000)
