"""A numba type that holds one number for each of `LANES` cases, so that scalar-looking code runs as vector code.

Lanes are double, single or boolean. They take arithmetic, comparisons, `abs`, `min` and `max`, and mix with plain
numbers. `row(table, i)` shows a record of a structured array with each of its `LANES`-wide fields as lanes.
No operation here lets one lane affect another, except `any_lane`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model
from numpy.typing import NDArray

# One register of singles: a wider batch runs out of registers. NUMBA_CPU_FEATURES overrides the host's, as in numba.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
DOUBLE = (np.float64, LANES)
SINGLE = (np.float32, LANES)
FLAG = (np.int32, LANES)  # a boolean, stored as wide as a single so that loading it is one comparison

Lanes = Any
RecordArray = NDArray[np.void]

_ELEMENTS = {types.float64: ir.DoubleType(), types.float32: ir.FloatType(), types.boolean: ir.IntType(1)}
_INDEX = ir.IntType(32)
_CACHE_LINE_BYTES = 64


def aligned_table(fields: np.dtype[np.void], rows: int) -> RecordArray:
    """A table of zeros that starts on a cache line, so that no vector straddles two."""
    memory = np.zeros(rows * fields.itemsize + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(rows, fields, memory, -memory.ctypes.data % _CACHE_LINE_BYTES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _Lanes | types.Number | types.Boolean) else None

    def unify(self, context: Any, other: Any) -> Any:
        return _common(self, other)


def lanes_of(element: Any) -> Any:
    return _Lanes(element)


def _common(*operands: Any) -> Any:
    """The widest lanes among the operands, or None if all are plain numbers."""
    present = [operand.element for operand in operands if isinstance(operand, _Lanes)]
    return next((_Lanes(element) for element in _ELEMENTS if element in present), None)


def _vector(lanes: _Lanes) -> Any:
    return ir.VectorType(_ELEMENTS[lanes.element], LANES)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes))
        self._is_flag = lanes.element == types.boolean

    def get_data_type(self) -> Any:
        return ir.VectorType(_INDEX, LANES) if self._is_flag else self.be_type

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.sext(value, self.get_data_type()) if self._is_flag else value

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.icmp_signed("<", value, value.type(None)) if self._is_flag else value


def _broadcast(context: Any, builder: Any, source: Any, target: _Lanes, value: Any) -> Any:
    number = context.cast(builder, value, source, target.element)
    first = builder.insert_element(_vector(target)(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _convert(context: Any, builder: Any, source: _Lanes, target: _Lanes, value: Any) -> Any:
    if source.element == types.boolean:
        return builder.uitofp(value, _vector(target))
    return (builder.fpext if target.element == types.float64 else builder.fptrunc)(value, _vector(target))


lower_cast(types.Boolean, _Lanes)(_broadcast)
lower_cast(types.Number, _Lanes)(_broadcast)
lower_cast(_Lanes, _Lanes)(_convert)


def _define(function: Any, instruction: Callable[..., Any], *, compares: bool = False) -> None:
    """Give a Python operator or built-in its meaning on lanes."""

    def typer(*operands: Any) -> Any:
        lanes = _common(*operands)
        return lanes and (_Lanes(types.boolean) if compares else lanes)(*[lanes] * len(operands))

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, operands: Any, keywords: Any) -> Any:
            return typer(*operands)

    templates.infer_global(function)(Template)
    arity = instruction.__code__.co_argcount - 1
    lower_builtin(function, *[_Lanes] * arity)(
        lambda context, builder, signature, values: instruction(builder, *values)
    )


def _llvm_function(builder: Any, name: str, value: Any) -> Any:
    bits = 64 if isinstance(value.type.element, ir.DoubleType) else 32
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f{bits}"), [value]
    )


_FUSE = ("contract",)  # a b + c may become one instruction
for _operator, _in_place, _name in [
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
]:
    for _function in (_operator, _in_place):
        _define(_function, (lambda name: lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSE))(_name))
for _function, _sign in [
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
]:
    _define(_function, (lambda sign: lambda builder, a, b: builder.fcmp_ordered(sign, a, b))(_sign), compares=True)
for _function in (operator.and_, operator.iand):
    _define(_function, lambda builder, a, b: builder.and_(a, b))
for _function in (operator.or_, operator.ior):
    _define(_function, lambda builder, a, b: builder.or_(a, b))
_define(operator.invert, lambda builder, a: builder.not_(a))
_define(operator.neg, lambda builder, a: builder.fneg(a, flags=_FUSE))
_define(abs, lambda builder, a: _llvm_function(builder, "fabs", a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def as_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = intrinsic(definition)
    return made


@as_intrinsic
def where(typing: Any, flag: Any, if_set: Any, otherwise: Any) -> Any:
    lanes = _common(if_set, otherwise) or _Lanes(types.float64)
    return lanes(_Lanes(types.boolean), lanes, lanes), lambda context, builder, _, values: builder.select(*values)


def _as(element: Any) -> Callable[..., Any]:
    def convert(typing: Any, value: Any) -> Any:
        return _Lanes(element)(_Lanes(element)), lambda context, builder, _, values: values[0]

    return as_intrinsic(convert)


double, single, flag = _as(types.float64), _as(types.float32), _as(types.boolean)


@as_intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return value(value), lambda context, builder, _, values: _llvm_function(builder, "sqrt", values[0])


@as_intrinsic
def any_lane(typing: Any, flags: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(flags), generate


class _Row(types.Record):  # type: ignore[misc]
    """A record with fields that numpy has no type for."""

    dtype = np.dtype(np.void)


register_model(_Row)(models.RecordModel)


def address_of(context: Any, builder: Any, array_type: Any, array: Any, *indices: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, indices)


@as_intrinsic
def row(typing: Any, table: Any, index: Any) -> Any:
    """A record of the table, whose fields read and write as lanes."""
    fields = []
    for name, field in table.dtype.fields.items():
        element = types.boolean if field.type.dtype == types.int32 else field.type.dtype
        fields.append((name, {"type": _Lanes(element), "offset": field.offset}))
    record = _Row(fields, table.dtype.size, aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(address_of(context, builder, table, *values), context.get_value_type(record))

    return record(table, types.intp), generate
