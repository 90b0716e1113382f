"""A Numba type for 64 floats that stay in vector registers.

Numba vectorises long loops only, and an 8 × 8 transform has none. LLVM fits these operations to any processor.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_SIDE = 8
LANES = _SIDE * _SIDE

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSABLE = ("contract",)

# Numba's own annotation keeps the first parameter, which callers do not pass.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic(prefer_literal=True)


class _Block(types.Type):
    def __init__(self) -> None:
        super().__init__("lowbench_block")


_BLOCK = _Block()
register_model(_Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def load(_: Any, plane: Any, y: Any, x: Any, width: Any) -> Any:
    """64 values of a float32 plane, in rows of the constant `width`, from (y, x) on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [builder.load(row, align=4) for row in _rows(context, builder, signature, arguments)]
        while len(rows) > 1:
            both = range(2 * rows[0].type.count)
            rows = [_pick(builder, first, both, second) for first, second in zip(rows[::2], rows[1::2], strict=True)]
        return rows[0]

    return _BLOCK(plane, types.intp, types.intp, width), generate


@intrinsic
def store(_: Any, plane: Any, y: Any, x: Any, width: Any, block: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        size = width.literal_value
        for number, row in enumerate(_rows(context, builder, signature, arguments)):
            builder.store(_pick(builder, arguments[4], range(number * size, (number + 1) * size)), row, align=4)

    return types.none(plane, types.intp, types.intp, width, block), generate


@intrinsic
def filled(_: Any, value: Any) -> Any:
    return _BLOCK(types.float32), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


@intrinsic
def above(_: Any, block: Any, limit: Any) -> Any:
    """1 where a value exceeds the limit, and 0 elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered(">", arguments[0], _spread(builder, arguments[1])), _VECTOR)

    return _BLOCK(block, types.float32), generate


@intrinsic
def total(_: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [part] = arguments
        while half := part.type.count // 2:
            part = builder.fadd(_pick(builder, part, range(half)), _pick(builder, part, range(half, 2 * half)))
        return builder.extract_element(part, ir.IntType(32)(0))

    return types.float32(block), generate


def _rows(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    kind, width = signature.args[0], signature.args[3].literal_value
    plane, (y, x) = context.make_array(kind)(context, builder, arguments[0]), arguments[1:3]
    starts = ([builder.add(y, y.type(row)), x] for row in range(LANES // width))
    pointer = ir.VectorType(ir.FloatType(), width).as_pointer()
    return [builder.bitcast(cgutils.get_item_pointer(context, builder, kind, plane, at), pointer) for at in starts]


def _pick(builder: Any, first: Any, lanes: Iterable[int], second: Any = None) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(first, second or first, ir.VectorType(ir.IntType(32), len(chosen))(chosen))


def _spread(builder: Any, value: Any) -> Any:
    return _pick(builder, builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0)), [0] * LANES)


def _product(builder: Any, left: Any, right: Any) -> Any:
    """Of two 8 × 8 matrices."""
    result = None
    for k in range(_SIDE):
        column = _pick(builder, left, (lane // _SIDE * _SIDE + k for lane in range(LANES)))
        row = _pick(builder, right, (k * _SIDE + lane % _SIDE for lane in range(LANES)))
        term = builder.fmul(column, row, flags=_FUSABLE)
        result = term if result is None else builder.fadd(result, term, flags=_FUSABLE)
    return result


def _define(symbol: Callable[..., Any], operation: Callable[[Any, Any, Any], Any]) -> None:
    declare: Callable[..., Any] = type_callable(symbol)
    declare(lambda context: lambda left, right: _BLOCK if left == right == _BLOCK else None)
    lower_builtin(symbol, _Block, _Block)(lambda context, builder, signature, operands: operation(builder, *operands))


_define(operator.add, lambda builder, left, right: builder.fadd(left, right, flags=_FUSABLE))
_define(operator.sub, lambda builder, left, right: builder.fsub(left, right, flags=_FUSABLE))
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right, flags=_FUSABLE))
_define(operator.truediv, lambda builder, left, right: builder.fdiv(left, right))
_define(operator.matmul, _product)
