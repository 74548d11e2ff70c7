"""A vector of 64 floats for compiled code, which LLVM spreads over the processor's own registers.

numba would keep a small array in memory, and so load and store it at each step of a sum.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

LANES = 64

_FLOATS, _BITS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
_ZEROS = ir.Constant(_FLOATS, None)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, own: models.PrimitiveModel(manager, own, _FLOATS))


def _operation(result: Any, code: Callable[..., Any]) -> Any:
    """`code(builder, *arguments)` emits it. An array arrives as the address of its floats."""

    def typed(_: Any, *kinds: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [builder.extract_value(packed[0], i) for i in range(len(kinds))]
            for i, kind in enumerate(kinds):
                if isinstance(kind, types.Array):
                    values[i] = context.make_array(kind)(context, builder, values[i]).data
            found = code(builder, *values)
            return context.get_dummy_value() if result is types.none else found

        return result(types.StarArgTuple.from_types(kinds)), emit

    return intrinsic(typed)


def _place(builder: Any, floats: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(floats, [start]), _FLOATS.as_pointer())


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in values])
    return builder.call(get_or_insert_function(builder.module, kind, name), values)


def _is_active(builder: Any, vector: Any) -> Any:
    return builder.fcmp_unordered(">", vector, _ZEROS)  # NaN counts, so that it spreads.


def _total(builder: Any, vector: Any) -> Any:
    call = _call(
        builder, "llvm.vector.reduce.fadd.v64f32", ir.FloatType(), ir.FloatType()(0), vector
    )
    call.fastmath.add("reassoc")
    return call


load = _operation(_VECTOR, lambda b, floats, at: b.load(_place(b, floats, at), align=4))
store = _operation(types.none, lambda b, floats, at, v: b.store(v, _place(b, floats, at), align=4))
repeated = _operation(_VECTOR, _repeated)
load_repeated = _operation(_VECTOR, lambda b, floats, at: _repeated(b, b.load(b.gep(floats, [at]))))
add = _operation(_VECTOR, lambda b, u, v: b.fadd(u, v))
multiply_add = _operation(_VECTOR, lambda b, *v: _call(b, "llvm.fmuladd.v64f32", _FLOATS, *v))
total = _operation(types.float32, _total)
relu = _operation(_VECTOR, lambda b, v: b.select(_is_active(b, v), v, _ZEROS))
through_relu = _operation(_VECTOR, lambda b, grad, v: b.select(_is_active(b, v), grad, _ZEROS))
nonzero_bits = _operation(
    types.uint64, lambda b, v: b.bitcast(b.fcmp_unordered("!=", v, _ZEROS), ir.IntType(LANES))
)
active_bits = _operation(types.uint64, lambda b, v: b.bitcast(_is_active(b, v), ir.IntType(LANES)))
