"""Eight floats as one numba value.

Most loops over a state are too short for the compiler to vectorise well by itself, and gates on
the three lowest bits mix neighbours within one vector.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # numba's annotations count the typing context as an argument

LANE_BITS = 3
LANES = 1 << LANE_BITS


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    element = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(element, context.get_value_type(Lanes(array.dtype)).as_pointer())


def _shuffle(builder: Any, vector: Any, sources: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), sources)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Return `array[start : start + LANES]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Set `array[start : start + LANES]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def by_bit(_: Any, like: Any, bit: Any, clear: Any, set_: Any) -> Any:
    """Return `set_` in the lanes whose number has `bit`, else `clear`, in the type of `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def spread(value: Any) -> Any:
            empty = ir.Constant(ir.VectorType(value.type, LANES), None)
            first = builder.insert_element(empty, value, ir.IntType(32)(0))
            return _shuffle(builder, first, [0] * LANES)

        bits, clear, set_ = map(spread, args[1:])
        numbers = ir.Constant(bits.type, list(range(LANES)))
        chosen = builder.trunc(builder.lshr(numbers, bits), ir.VectorType(ir.IntType(1), LANES))
        return builder.select(chosen, set_, clear)

    return Lanes(like.dtype)(like, types.intp, like.dtype, like.dtype), generate


@intrinsic
def partners(_: Any, vector: Any, bit: Any) -> Any:
    """Swap the lanes whose numbers differ in `bit`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        for candidate in range(LANE_BITS):
            swapped = _shuffle(builder, args[0], [i ^ (1 << candidate) for i in range(LANES)])
            matches = builder.icmp_signed("==", args[1], args[1].type(candidate))
            result = builder.select(matches, swapped, result)
        return result

    return vector(vector, types.intp), generate


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def _type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) and left == right else None

    @lower_builtin(operation, Lanes, Lanes)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
