"""Records: named arrays and numbers in one block of memory, which Python and compiled code read alike.

A subclass of `Record` declares its fields, and `Records` holds one for each environment of a batch. A copy is one
`memcpy`, and a kernel takes a whole batch as one argument, whatever the size of the grid.
"""

import struct
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from eneros_sim.arrays import Ints
from eneros_sim.physics.records_numba import RecordType

_WORD_BYTES = 8
_SLOTS = ("layout", "memory", "sizes", "table")  # apart from the class, or mypy would take its fields for slots too


class Sizes(NamedTuple):
    """How many there are of each thing that an array can have an entry for."""

    bus: int
    branch: int
    unit: int
    load: int
    feed: int
    switch: int
    reading: int
    case: int = 1
    plant: int = 0
    storage: int = 0
    terminal: int = 0
    second_busbar: int = 0


class Field:
    """Reading an array gives a view of the record's memory, and assigning to it copies the values in."""

    def __init__(self, kind: type, axis: str | None = None, joins: tuple["Field", "Field"] | None = None) -> None:
        self.dtype, self.axis, self.joins = np.dtype(kind), axis, joins
        self.is_array = bool(axis or joins)
        self._unpack = struct.Struct(self.dtype.char).unpack_from

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: "Record", owner: type) -> Any:
        offset, length = record.layout.places[self.name]
        if self.is_array:
            return np.ndarray(length, self.dtype, record.memory, offset)
        return self._unpack(record.memory, offset)[0]

    def __set__(self, record: "Record", values: Any) -> None:
        offset, length = record.layout.places[self.name]
        np.ndarray(length, self.dtype, record.memory, offset)[:] = values


def field(kind: type, axis: str | None = None) -> Any:
    """One number, or an array with an entry for each item of an axis of `Sizes`."""
    return Field(kind, axis)


def joined(first: Any, last: Any, kind: type) -> Any:
    """The fields from `first` to `last` seen as one array. It shares their memory."""
    return Field(kind, joins=(first, last))


class Layout:
    """Where each field lies in the records of one kind, for one size of grid."""

    def __init__(self, fields: tuple[Field, ...], sizes: Sizes) -> None:
        end = 0
        self.places: dict[str, tuple[int, int]] = {}  # the offset in bytes, and the length
        for each in fields:
            if each.joins:
                first, last = each.joins
                start, (offset, length) = self.places[first.name][0], self.places[last.name]
                self.places[each.name] = start, (offset + length * last.dtype.itemsize - start) // each.dtype.itemsize
            else:
                start, length = end + -end % each.dtype.itemsize, getattr(sizes, each.axis) if each.axis else 1
                self.places[each.name], end = (start, length), start + length * each.dtype.itemsize
        self.record_bytes = end + -end % _WORD_BYTES
        self.columns = {
            each.name: (
                (length,) * each.is_array,
                each.dtype,
                offset,
                (self.record_bytes, each.dtype.itemsize)[: 1 + each.is_array],
            )
            for each, (offset, length) in zip(fields, self.places.values(), strict=True)
        }
        self.table = bytearray(np.array([(self.record_bytes, 0), *self.places.values()], np.int64).data)  # for kernels


class Record:
    """A kernel sees one record as a batch of one. It reads `memory` and `table`."""

    __slots__ = _SLOTS
    layout_for: ClassVar[Callable[[Sizes], Layout]]
    _numba_type_: ClassVar[RecordType]

    def __init_subclass__(cls) -> None:
        if own := tuple(each for each in vars(cls).values() if isinstance(each, Field)):
            cls.layout_for = staticmethod(cache(partial(Layout, own)))
            cls._numba_type_ = RecordType(cls.__name__, [(each.name, each.dtype, each.is_array) for each in own])

    def __init__(self, sizes: Sizes, memory: bytearray | None = None) -> None:
        """Every field starts at 0."""
        self.layout = layout = type(self).layout_for(sizes)
        self.sizes, self.table, self.memory = sizes, layout.table, memory or bytearray(layout.record_bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, shallow or deep, has memory of its own."""
        return type(self), (self.sizes, self.memory[:]), getattr(self, "__dict__", None)


RecordT = TypeVar("RecordT", bound=Record, covariant=True)


class Records(Generic[RecordT]):
    """One record for each environment. Taking one out gives a value, so changing that does not change the batch."""

    def __init__(self, kind: type[RecordT], sizes: Sizes, memory: bytearray | int) -> None:
        """`memory` holds the records, or is how many to make with every field at 0."""
        self.layout = layout = kind.layout_for(sizes)
        self.kind, self.sizes, self.table, self._numba_type_ = kind, sizes, layout.table, kind._numba_type_
        self.memory = bytearray(memory * layout.record_bytes) if isinstance(memory, int) else memory
        self.count = len(self.memory) // layout.record_bytes

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, env: int) -> RecordT:
        return self.kind(self.sizes, self.memory_of(env))

    def __iter__(self) -> Iterator[RecordT]:
        return map(self.__getitem__, range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("layout", "table", "_numba_type_")}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        Records.__init__(self, self.kind, self.sizes, self.memory)

    def column(self, name: str) -> NDArray[Any]:
        """A field of every record, as a view with the environment as its first axis."""
        shape, dtype, offset, strides = self.layout.columns[name]
        return np.ndarray((self.count, *shape), dtype, self.memory, offset, strides)

    def memory_of(self, env: int) -> bytearray:
        size = self.layout.record_bytes
        if not 0 <= env * size < len(self.memory):
            raise IndexError(f"a batch of {len(self)} has no environment {env}")
        return self.memory[env * size : (env + 1) * size]

    def rows(self) -> NDArray[np.uint8]:
        """[environment, byte], as a view."""
        return np.ndarray((self.count, self.layout.record_bytes), np.uint8, self.memory)

    def memory_at(self, envs: Ints) -> bytearray:
        return bytearray(self.rows()[envs].data)

    def copy(self) -> Self:
        return type(self)(self.kind, self.sizes, self.memory[:])
