"""A SIMD vector of eight float64 lanes, with the little that elimination needs. See `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from sparsr._core.simd import _FUSED, _address, _broadcast, intrinsic

DOUBLES = 8


class _DoublesType(types.Type):
    pass


@register_model(_DoublesType)
class _DoublesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Any) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), DOUBLES))


_doubles = _DoublesType(f"float64x{DOUBLES}")


@intrinsic
def load_doubles(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + 8]`, for a float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, array, arguments[0], arguments[1], DOUBLES)
        return builder.load(at, align=1)

    return _doubles(array, types.intp), generate


@intrinsic
def store_doubles(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write what `load_doubles` reads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, array, arguments[0], arguments[1], DOUBLES)
        builder.store(arguments[2], at, align=1)

    return types.none(array, types.intp, _doubles), generate


@intrinsic
def less_multiple(typing: Any, value: Any, multiple: Any, other: Any) -> Any:
    """`value - multiple * other`, for a number `multiple`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _broadcast(builder, arguments[1], DOUBLES)
        product = builder.fmul(factor, arguments[2], flags=_FUSED)
        return builder.fsub(arguments[0], product, flags=_FUSED)

    return _doubles(_doubles, types.float64, _doubles), generate
