"""A SIMD vector of sixteen float32 lanes, as one value inside kernels.

Numba's own vectoriser stops at 256 bits and cannot keep a tile of sums in registers. LLVM maps
this type to the widest registers at hand. Vectors take `+ - * /`, `abs`, `min` and `max`.
Indices are flat offsets into C-contiguous arrays, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

from sparsr._core.jit import subkernel
from sparsr._core.types import Array

LANES = 16  # one AVX-512 register, and one cache line


def vector_registers(triple: str, processor: str, features: str) -> int:
    """How many vectors fit in a target's registers: 32 with AVX-512, 8 with AVX2 or Arm's NEON."""
    if "avx512f" in features:
        return 32 if "+avx512f" in features.split(",") else 8
    if not triple.startswith("x86_64"):
        return 8
    # Only the processor's name tells, and only LLVM knows what each name stands for.
    machine = binding.Target.from_triple(triple).create_target_machine(processor, features)
    ones = binding.parse_assembly("define <16 x float> @f() { ret <16 x float> splat (float 1.0) }")
    return 32 if "zmm" in machine.emit_assembly(ones) else 8


# Kernels choose their tiles by this. Numba keys its cache on the same description of the target.
VECTOR_REGISTERS = vector_registers(*cpu_target.target_context.codegen().magic_tuple())

# Callers leave out an intrinsic's first parameter, which type checkers cannot be told.
intrinsic: Any = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_vector = _VectorType()


def padded(length: int, multiple: int = LANES) -> int:
    """`length`, rounded up to a multiple."""
    return -(-length // multiple) * multiple


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the lanes of the array in `arguments[0]`, from the offset in `arguments[1]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    lanes = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer())


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + 16]`, from float32 or signed integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_address(context, builder, signature, arguments), align=1)
        return lanes if array.dtype == types.float32 else builder.sitofp(lanes, _FLOATS)

    return _vector(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """`array.flat[offset : offset + 16] = value`, for a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.none(array, types.intp, _vector), generate


def _quarters(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Pointers to four runs of four lanes, which lie `arguments[2]` apart."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    run, step = ir.VectorType(ir.FloatType(), 4).as_pointer(), arguments[2]
    offsets = (builder.add(arguments[1], builder.mul(step, step.type(row))) for row in range(4))
    return [builder.bitcast(builder.gep(data, [offset]), run) for offset in offsets]


def _lanes(builder: Any, left: Any, right: Any, which: range) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(which)), list(which))
    return builder.shuffle_vector(left, right, indices)


@intrinsic
def load_square(typing: Any, array: Any, offset: Any, step: Any) -> Any:
    """A 4x4 patch of a float32 array, from `offset` on, whose rows are `step` apart."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c, d = (
            builder.load(at, align=1) for at in _quarters(context, builder, signature, arguments)
        )
        halves = _lanes(builder, a, b, range(8)), _lanes(builder, c, d, range(8))
        return _lanes(builder, *halves, range(LANES))

    return _vector(array, types.intp, types.intp), generate


@intrinsic
def store_square(typing: Any, array: Any, offset: Any, step: Any, value: Any) -> Any:
    """Write the patch that `load_square` reads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for row, at in enumerate(_quarters(context, builder, signature, arguments)):
            run = _lanes(builder, arguments[3], arguments[3], range(4 * row, 4 * row + 4))
            builder.store(run, at, align=1)

    return types.none(array, types.intp, types.intp, _vector), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _vector(types.float32), lambda _, builder, __, values: _broadcast(builder, values[0])


@intrinsic
def splat_at(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]` in every lane, for a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return _broadcast(builder, builder.load(builder.gep(data, [arguments[1]])))

    return _vector(array, types.intp), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = "llvm.vector.reduce.fadd.v16f32", ir.FloatType()(0)
        return _call(builder, name, zero.type, zero, arguments[0], fastmath=("reassoc", "nsz"))

    return types.float32(_vector), generate


@intrinsic
def tagged(typing: Any, scores: Any, first: Any, mask: Any) -> Any:
    """Scores whose low bits, those of `mask`, hold their indices, counted from `first`.

    The maximum of tagged scores carries its own index, so an argmax needs no comparisons. Scores
    that differ only in those bits tie, and among positive ones the lowest index wins.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, low_bits = (_broadcast(builder, value) for value in arguments[1:])
        indices = builder.add(start, ir.Constant(_INTEGERS, list(range(LANES))))
        bits = builder.or_(builder.bitcast(arguments[0], _INTEGERS), low_bits)
        return builder.bitcast(builder.xor(bits, indices), _FLOATS)

    return _vector(_vector, types.int32, types.int32), generate


@intrinsic
def best_tag(typing: Any, scores: Any, mask: Any) -> Any:
    """The index that the greatest of the `tagged` scores carries. That score must be at least 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _INTEGERS)
        best = _call(builder, "llvm.vector.reduce.smax.v16i32", ir.IntType(32), bits)
        return builder.and_(builder.not_(best), arguments[1])

    return types.int32(_vector, types.int32), generate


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
    """The first index of `score` in float32 `scores`, whose length is a multiple of `LANES`.

    With `greatest` it makes an exact argmax, where `tagged` would lose the scores' low bits.
    """
    for at in range(0, len(scores), LANES):
        lane = _first_equal(load(scores, at), splat(score))
        if lane < LANES:
            return at + lane
    return 0


def _define(operations: list[Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Overload the binary Python `operations` for vectors, with the code that `emit` builds."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _vector(_vector, _vector), lambda _, builder, __, values: emit(builder, *values)

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _vector else None

    for operation in operations:
        overload(operation, strict=False)(choose)


_FUSED = ("contract",)
_define([operator.add, operator.iadd], lambda code, a, b: code.fadd(a, b, flags=_FUSED))
_define([operator.sub, operator.isub], lambda code, a, b: code.fsub(a, b, flags=_FUSED))
_define([operator.mul, operator.imul], lambda code, a, b: code.fmul(a, b, flags=_FUSED))
_define([operator.truediv], lambda code, a, b: code.fdiv(a, b))
_define([max], lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))
_define([min], lambda code, a, b: code.select(code.fcmp_ordered("<", a, b), a, b))


@intrinsic
def _magnitude(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.fabs.v16f32", _FLOATS, arguments[0])

    return _vector(_vector), generate


@overload(abs, strict=False)
def _abs(value: Any) -> Any:
    return (lambda value: _magnitude(value)) if value == _vector else None
