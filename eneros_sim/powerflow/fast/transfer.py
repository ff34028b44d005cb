"""Moves numbers between lanes and the rows of a matrix, of which each lane has one."""

from typing import Any

from llvmlite import ir
from numba import types

from eneros_sim.arrays import Ints
from eneros_sim.compiled import kernel
from eneros_sim.powerflow.fast.lanes import LANES, RecordArray, address_of, as_intrinsic, lanes_of

_SIDE = LANES // 2  # the doubles in one register
_INDEX = ir.IntType(32)


@as_intrinsic
def gather(typing: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """matrix[rows[lane], column] in each lane: flags from booleans, else doubles. The rows must be in order."""
    lanes = lanes_of(types.boolean if matrix.dtype == types.boolean else types.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def load(index: Any) -> Any:
            number = context.unpack_value(
                builder, matrix.dtype, address_of(context, builder, matrix, values[0], index, values[2])
            )
            return context.cast(builder, number, matrix.dtype, lanes.element)

        chosen = _load_vector(builder, address_of(context, builder, rows, values[1], values[2].type(0)), LANES)
        first, last = (builder.extract_element(chosen, _INDEX(lane)) for lane in (0, LANES - 1))
        with builder.if_else(builder.icmp_signed("<=", builder.sub(last, first), first.type(1))) as (two_rows, more):
            with two_rows:  # as where the lanes hold the outages of one state, and then of the next
                is_first = builder.icmp_signed(
                    "==", chosen, builder.shuffle_vector(chosen, chosen, ir.VectorType(_INDEX, LANES)(None))
                )
                ends = [context.cast(builder, load(index), lanes.element, lanes) for index in (first, last)]
                quick, quick_block = builder.select(is_first, *ends), builder.block
            with more:
                slow = quick.type(None)
                for lane in map(_INDEX, range(LANES)):
                    slow = builder.insert_element(slow, load(builder.extract_element(chosen, lane)), lane)
                slow_block = builder.block
        result = builder.phi(quick.type)
        result.add_incoming(quick, quick_block)
        result.add_incoming(slow, slow_block)
        return result

    return lanes(matrix, rows, types.intp), generate


@kernel
def read_rows(matrix: Any, rows: Ints, staged: RecordArray) -> None:
    """staged[column].value[lane] = matrix[rows[lane], column], for every column."""
    width = matrix.shape[1]
    for column in range(0, width if width >= _SIDE else 0, _SIDE):
        _read_columns(matrix, rows, min(column, width - _SIDE), staged)
    for column in range(width if width < _SIDE else 0):
        for lane in range(LANES):
            staged[column].value[lane] = matrix[rows[lane], column]


@kernel
def write_rows(matrix: Any, rows: Ints, staged: RecordArray) -> None:
    """The reverse of `read_rows`, for a matrix of doubles."""
    width = matrix.shape[1]
    for column in range(0, width if width >= _SIDE else 0, _SIDE):
        _write_columns(matrix, rows, min(column, width - _SIDE), staged)
    for column in range(width if width < _SIDE else 0):
        for lane in range(LANES):
            matrix[rows[lane], column] = staged[column].value[lane]


def _load_vector(builder: Any, address: Any, length: int) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(address.type.pointee, length).as_pointer()), align=8)


def _transposed(builder: Any, square: list[Any]) -> list[Any]:
    """Each round swaps the off-diagonal blocks of one size, so a square takes a few shuffles and no scalar moves."""
    size = 1
    while size < _SIDE:
        picks = [[at + (_SIDE - size if at & size else 0) + shift for at in range(_SIDE)] for shift in (0, size)]
        masks = [ir.VectorType(_INDEX, _SIDE)(each) for each in picks]
        square = [
            builder.shuffle_vector(square[at & ~size], square[at | size], masks[bool(at & size)]) for at in range(_SIDE)
        ]
        size *= 2
    return square


def _moving_columns(to_matrix: bool) -> Any:
    def definition(typing: Any, matrix: Any, rows: Any, column: Any, staged: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            whole, doubles = values[2].type, ir.VectorType(ir.DoubleType(), _SIDE)
            first = builder.bitcast(
                address_of(context, builder, staged, values[3], values[2]), ir.DoubleType().as_pointer()
            )
            for half in (0, _SIDE):
                chosen = [
                    builder.load(address_of(context, builder, rows, values[1], whole(half + at))) for at in range(_SIDE)
                ]
                in_matrix = [address_of(context, builder, matrix, values[0], index, values[2]) for index in chosen]
                in_staged = [builder.gep(first, [whole(at * LANES + half)]) for at in range(_SIDE)]
                sources, targets = (in_staged, in_matrix) if to_matrix else (in_matrix, in_staged)
                square = [_load_vector(builder, address, _SIDE) for address in sources]
                for vector, address in zip(_transposed(builder, square), targets, strict=True):
                    vector = vector if vector.type == doubles else builder.sitofp(vector, doubles)
                    builder.store(vector, builder.bitcast(address, doubles.as_pointer()), align=8)

        return types.void(matrix, rows, types.intp, staged), generate

    return as_intrinsic(definition)


_read_columns, _write_columns = _moving_columns(to_matrix=False), _moving_columns(to_matrix=True)
