"""Teaches numba to read and write a `Record` or `Records`. Nothing here needs to change when a field is added.

In a kernel both are one type: `len(batch)` counts the records, `batch[env]` is one of them, in place, and
`record.field` is a number or an array.
"""

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from eneros_sim.compiled import source_digest

_PACKAGE = Path(__file__).parents[1]
# It enters every record's type, so a kernel is compiled anew when one that it calls in another file changes.
_DIGEST = source_digest(
    *sorted([*_PACKAGE.glob("physics/*.py"), *_PACKAGE.glob("core/*.py"), _PACKAGE / "powerflow" / "islands.py"])
)[:12]
_WORD = ir.IntType(64)


class RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: Sequence[tuple[str, np.dtype[Any], bool]]) -> None:
        self.fields = {
            field: (number, types.Array(from_dtype(dtype), 1, "C") if is_array else from_dtype(dtype))
            for number, (field, dtype, is_array) in enumerate(fields, start=1)
        }
        super().__init__(f"{name}_{_DIGEST}")


@register_model(RecordType)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: RecordType) -> None:
        members = [("data", types.CPointer(types.uint8)), ("table", types.CPointer(types.int64)), ("size", types.int64)]
        super().__init__(manager, kind, members)


@unbox(RecordType)  # type: ignore[untyped-decorator]
def _unbox(kind: RecordType, source: Any, c: Any) -> Any:
    def ask(function: str, memory: Any, answer: Any) -> Any:
        declared = cgutils.get_or_insert_function(c.builder.module, ir.FunctionType(answer, [memory.type]), function)
        return c.builder.call(declared, [memory])

    batch = c.context.make_helper(c.builder, kind)
    memory, table = (c.pyapi.object_getattr_string(source, name) for name in ("memory", "table"))
    batch.data = ask("PyByteArray_AsString", memory, cgutils.voidptr_t)
    batch.size = ask("PyByteArray_Size", memory, _WORD)
    batch.table = c.builder.bitcast(ask("PyByteArray_AsString", table, cgutils.voidptr_t), _WORD.as_pointer())
    for each in (memory, table):
        c.pyapi.decref(each)  # the argument keeps them alive
    return NativeValue(batch._getvalue())


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):  # type: ignore[misc]
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        return kind.fields[name][1] if name in kind.fields else None


@templates.infer_global(operator.getitem)
class _ItemType(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, operands: Any, keywords: Any) -> Any:
        return operands[0](operands[0], types.int64) if isinstance(operands[0], RecordType) else None


@templates.infer_global(len)
class _LengthType(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, operands: Any, keywords: Any) -> Any:
        return types.int64(*operands) if isinstance(operands[0], RecordType) else None


def _table_entry(builder: Any, batch: Any, position: int) -> Any:
    entry = builder.load(builder.gep(batch.table, [_WORD(position)]))
    entry.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it is not read again in a loop
    return entry


@lower_builtin(len, RecordType)  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    batch = context.make_helper(builder, signature.args[0], values[0])
    return builder.udiv(batch.size, _table_entry(builder, batch, 0))


@lower_builtin(operator.getitem, RecordType, types.int64)  # type: ignore[untyped-decorator]
def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    record = context.make_helper(builder, signature.args[0], values[0])
    record.size = _table_entry(builder, record, 0)
    record.data = builder.gep(record.data, [builder.mul(record.size, values[1])])
    return record._getvalue()


def _place(context: Any, builder: Any, kind: RecordType, value: Any, name: str) -> tuple[Any, Any, Any]:
    """A field's type, address and length."""
    record, (number, field) = context.make_helper(builder, kind, value), kind.fields[name]
    address = builder.gep(record.data, [_table_entry(builder, record, 2 * number)])
    pointer = context.get_data_type(getattr(field, "dtype", field)).as_pointer()
    return field, builder.bitcast(address, pointer), _table_entry(builder, record, 2 * number + 1)


@imputils.lower_getattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, kind: RecordType, value: Any, name: str) -> Any:
    field, address, length = _place(context, builder, kind, value, name)
    if not isinstance(field, types.Array):
        return context.unpack_value(builder, field, address)
    array, step = context.make_array(field)(context, builder), _WORD(context.get_abi_sizeof(address.type.pointee))
    context.populate_array(array, data=address, shape=[length], strides=[step], itemsize=step, meminfo=None)
    return array._getvalue()


@imputils.lower_setattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    field, address, _ = _place(context, builder, signature.args[0], values[0], name)
    context.pack_value(builder, field, context.cast(builder, values[1], signature.args[1], field), address)
