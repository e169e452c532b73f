"""A SIMD vector of sixteen float32 lanes, as one value inside kernels.

Numba's own vectoriser stops at 256 bits and cannot keep a tile of sums in registers. LLVM maps
this type to the widest registers at hand. Vectors take `+ - * /`, `abs`, `min` and `max`.
Indices are flat offsets into C-contiguous arrays, and nothing checks them.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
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

_FUSED = ("contract",)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Any) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


_vector = _VectorType(LANES)


def padded(length: int, multiple: int = LANES) -> int:
    """`length`, rounded up to a multiple."""
    return -(-length // multiple) * multiple


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _address(context: Any, builder: Any, array: Any, value: Any, offset: Any, lanes: int) -> Any:
    """A pointer to so many lanes of an array, given by its type and its value, from `offset` on."""
    data = context.make_array(array)(context, builder, value).data
    vector = ir.VectorType(context.get_data_type(array.dtype), lanes)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _loaded(context: Any, builder: Any, array: Any, value: Any, offset: Any, lanes: int) -> Any:
    found = builder.load(_address(context, builder, array, value, offset, lanes), align=1)
    floats = ir.VectorType(ir.FloatType(), lanes)
    return found if array.dtype == types.float32 else builder.sitofp(found, floats)


def _entry(context: Any, builder: Any, array: Any, value: Any, offset: Any) -> Any:
    data = context.make_array(array)(context, builder, value).data
    return builder.load(builder.gep(data, [offset]))


def _broadcast(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _lanes(builder, first, empty, [0] * lanes)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + 16]`, from float32 or signed integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _loaded(context, builder, array, arguments[0], arguments[1], LANES)

    return _vector(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write the lanes of `value` to a float32 array, from `offset` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, array, arguments[0], arguments[1], value.lanes)
        builder.store(arguments[2], at, align=1)

    return types.none(array, types.intp, value), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring the line of `array.flat[offset]` into the cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _address(context, builder, array, arguments[0], arguments[1], LANES)
        reading, to_keep, as_data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), at, reading, to_keep, as_data)

    return types.none(array, types.intp), generate


def _quarters(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Pointers to four runs of four lanes, which lie `arguments[2]` apart."""
    data, first, step = arguments[:3]
    offsets = (builder.add(first, builder.mul(step, step.type(row))) for row in range(4))
    return [_address(context, builder, signature.args[0], data, offset, 4) for offset in offsets]


def _lanes(builder: Any, left: Any, right: Any, which: Sequence[int]) -> Any:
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


@intrinsic(prefer_literal=True)
def zero_sums(typing: Any, lanes: Any) -> Any:
    """A vector of any constant length, for `add_products`. It can be `scaled`, and stored."""
    sums = _VectorType(lanes.literal_value)
    return sums(lanes), lambda context, *_: context.get_value_type(sums)(None)


@intrinsic
def add_products(typing: Any, sums: Any, left: Any, at: Any, right: Any, first: Any) -> Any:
    """`sums + left.flat[at] * right.flat[first:]`. `right` may hold signed integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _broadcast(builder, _entry(context, builder, left, *arguments[1:3]), sums.lanes)
        row = _loaded(context, builder, right, arguments[3], arguments[4], sums.lanes)
        return builder.fadd(arguments[0], builder.fmul(factor, row, flags=_FUSED), flags=_FUSED)

    return sums(sums, left, types.intp, right, types.intp), generate


@intrinsic
def scaled(typing: Any, sums: Any, gain: Any) -> Any:
    """A vector of any length times a number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(arguments[0], _broadcast(builder, arguments[1], sums.lanes))

    return sums(sums, types.float32), generate


@intrinsic
def store_columns(typing: Any, array: Any, offset: Any, step: Any, vectors: Any) -> Any:
    """Write four vectors as neighbouring columns of a float32 array, with rows `step` apart."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, first, apart, four = arguments
        for row, quads in enumerate(_transposed(builder, *cgutils.unpack_tuple(builder, four))):
            for lane in range(0, LANES, 4):
                index = builder.add(first, builder.mul(apart, apart.type(lane + row)))
                quad = _lanes(builder, quads, quads, range(lane, lane + 4))
                builder.store(quad, _address(context, builder, array, data, index, 4), align=1)

    return types.none(array, types.intp, types.intp, vectors), generate


def _transposed(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Four vectors with each 4x4 square transposed, by shuffles that never leave their 128 bits."""

    def picked(left: Any, right: Any, *lanes: int) -> Any:
        return _lanes(builder, left, right, [at + i for at in range(0, LANES, 4) for i in lanes])

    rows = []
    for i in (0, 2):
        pairs = [picked(x, y, i, LANES + i, i + 1, LANES + i + 1) for x, y in ((a, b), (c, d))]
        rows += [picked(pairs[0], pairs[1], j, j + 1, LANES + j, LANES + j + 1) for j in (0, 2)]
    return rows


@intrinsic
def add_quads(typing: Any, array: Any, start: Any, offsets: Any, first: Any, value: Any) -> Any:
    """Add the i-th four lanes of `value` to a float32 array, at `start + offsets[first + i]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, corner, table, index, sums = arguments
        for i in range(value.lanes // 4):
            offset = _entry(context, builder, offsets, table, builder.add(index, index.type(i)))
            at = _address(context, builder, array, data, builder.add(corner, offset), 4)
            quad = _lanes(builder, sums, sums, range(4 * i, 4 * i + 4))
            builder.store(builder.fadd(builder.load(at, align=1), quad), at, align=1)

    return types.none(array, types.intp, offsets, types.intp, value), generate


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _vector(types.float32), lambda _, builder, __, values: _broadcast(builder, values[0])


@intrinsic
def splat_at(typing: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]` in every lane, for a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, _entry(context, builder, array, *arguments))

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
    return _vector(_vector, types.int32, types.int32), partial(_tag, list(range(LANES)))


@intrinsic
def tagged_alike(typing: Any, scores: Any, index: Any, mask: Any) -> Any:
    """`tagged` with one index in all lanes, for an argmax in each: `~bits & mask` gives it back."""
    return _vector(_vector, types.int32, types.int32), partial(_tag, [0] * LANES)


def _tag(steps: list[int], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start, low_bits = (_broadcast(builder, value) for value in arguments[1:])
    indices = builder.add(start, ir.Constant(_INTEGERS, steps))
    bits = builder.or_(builder.bitcast(arguments[0], _INTEGERS), low_bits)
    return builder.bitcast(builder.xor(bits, indices), _FLOATS)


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


@intrinsic
def square_root(typing: Any, value: Any) -> Any:
    """The root of each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.sqrt.v16f32", _FLOATS, arguments[0])

    return _vector(_vector), generate


@overload(abs, strict=False)
def _abs(value: Any) -> Any:
    return (lambda value: _magnitude(value)) if value == _vector else None
