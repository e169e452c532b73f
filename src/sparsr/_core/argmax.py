"""An exact argmax on vectors, for choices that the rounding of `simd.tagged` would disturb."""

from typing import Any

from llvmlite import ir
from numba import types

from sparsr._core.jit import subkernel
from sparsr._core.simd import LANES, _call, _vector, intrinsic, load, splat
from sparsr._core.types import Array


@intrinsic
def greatest(typing: Any, value: Any) -> Any:
    """The largest lane. None may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = "llvm.vector.reduce.fmax.v16f32"
        return _call(builder, name, ir.FloatType(), arguments[0], fastmath=("nnan", "nsz"))

    return types.float32(_vector), generate


@intrinsic
def _first_equal(typing: Any, left: Any, right: Any) -> Any:
    """The first lane in which two vectors agree, or `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("==", *arguments), ir.IntType(LANES))
        return builder.cttz(bits, ir.IntType(1)(0))

    return types.uint16(_vector, _vector), generate


@subkernel
def position(scores: Array, score: float) -> int:
    """Where `score` first stands in float32 `scores`, whose length is a multiple of `LANES`."""
    for at in range(0, len(scores), LANES):
        lane = _first_equal(load(scores, at), splat(score))
        if lane < LANES:
            return at + lane
    return 0
