"""More operations on `simd` vectors: finding and ranking lanes, and moving halves."""

from typing import Any

from llvmlite import ir
from numba import types

from sparsr._core.simd import _FLOATS, _INTEGERS, LANES, _address, _call, _lanes, _vector, intrinsic

HALF = LANES // 2


@intrinsic
def at_least(typing: Any, values: Any, floors: Any) -> Any:
    """An integer whose bit i says whether `values[i] >= floors[i]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_vector, _vector), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def nth_greatest(typing: Any, values: Any, n: Any) -> Any:
    """The greatest number that `n` lanes reach, by a bitonic sort. All lanes must be positive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _INTEGERS)
        for run in (2, 4, 8, 16):
            for apart in (gap for gap in (8, 4, 2, 1) if gap < run):
                others = _lanes(builder, bits, bits, [i ^ apart for i in range(LANES)])
                low = _call(builder, "llvm.umin.v16i32", _INTEGERS, bits, others)
                high = _call(builder, "llvm.umax.v16i32", _INTEGERS, bits, others)
                picks = [i + LANES * (bool(i & apart) != bool(i & run)) for i in range(LANES)]
                bits = _lanes(builder, high, low, picks)
        index = builder.sub(arguments[1], arguments[1].type(1))
        return builder.extract_element(builder.bitcast(bits, _FLOATS), index)

    return types.float32(_vector, types.intp), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def load_halves(typing: Any, array: Any, first: Any, second: Any) -> Any:
    """Two runs of eight from a float32 array, at flat offsets. Short lines then waste few lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        runs = (_address(context, builder, array, arguments[0], at, HALF) for at in arguments[1:])
        low, high = (builder.load(run, align=1) for run in runs)
        return _lanes(builder, low, high, range(LANES))

    return _vector(array, types.intp, types.intp), generate


@intrinsic
def store_halves(typing: Any, array: Any, first: Any, second: Any, value: Any) -> Any:
    """Write what `load_halves` reads. Where the runs overlap, the second one stays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for start, at in zip((0, HALF), arguments[1:3], strict=True):
            run = _lanes(builder, arguments[3], arguments[3], range(start, start + HALF))
            builder.store(run, _address(context, builder, array, arguments[0], at, HALF), align=1)

    return types.none(array, types.intp, types.intp, _vector), generate


@intrinsic
def tally_above(typing: Any, tallies: Any, values: Any, bounds: Any) -> Any:
    """Add 1 to `tallies` where `values > bounds`. All three hold int32 in their lanes' bits.

    Positive floats are in the same order as their bits, and integers take fewer instructions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counts, left, right = (builder.bitcast(vector, _INTEGERS) for vector in arguments)
        above = builder.zext(builder.icmp_signed(">", left, right), _INTEGERS)
        return builder.bitcast(builder.add(counts, above), _FLOATS)

    return _vector(_vector, _vector, _vector), generate


@intrinsic
def lesser(typing: Any, left: Any, right: Any) -> Any:
    """`min` for positive vectors, by their bits.

    Storing a `min` over one of its own arguments becomes a masked store, which is slow on AMD.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = (builder.bitcast(vector, _INTEGERS) for vector in arguments)
        return builder.bitcast(_call(builder, "llvm.umin.v16i32", _INTEGERS, *bits), _FLOATS)

    return _vector(_vector, _vector), generate
