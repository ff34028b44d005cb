"""A space for prompts and replies, which also works between the processes of an async vector environment."""

import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

_MOST_BYTES_IN_A_CHARACTER = 4
_SAMPLE_LENGTH = 80


class AnyText(Text):
    """Gymnasium's `Text` has a closed alphabet, and a model has none. Only samples keep to this one."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        short = mask is None and probability is None
        return super().sample((_SAMPLE_LENGTH, None) if short else mask, probability)


class _SharedTexts(Sequence[str]):
    """`AsyncVectorEnv` reads its shared memory once, and copies that view after each step.

    Gymnasium's own reader of `Text` returns strings, which are no view, so every observation would be the first, blank.
    """

    def __init__(self, buffers: list[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        return self._buffers[index].value.decode()

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return [ctx.Array("c", _MOST_BYTES_IN_A_CHARACTER * space.max_length) for _ in range(n)]


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, buffers: Any, n: int = 1) -> _SharedTexts:
    return _SharedTexts(buffers)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, text: str, buffers: Any) -> None:
    # A reply can bring a NUL into the next prompt, and that would end the string in the buffer.
    buffers[index].value = text.replace("\0", "\\x00").encode(errors="backslashreplace")
