"""How numba compiles and caches the kernels of this package.

A kernel passes a constant as `int(NAME)`, or numba would compile the callee once more for each value.
"""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which would cost more than their arithmetic.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def portable(function: _Function) -> _Function:
    """A small function that kernels compile, and that Python runs as it stands."""
    return cast(_Function, register_jitable(**_OPTIONS)(function))


def cached(**options: object) -> Callable[[_Function], _Function]:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk."""

    def compile_(function: _Function) -> _Function:
        try:
            return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # neither the install nor the home folder can be written
            return cast(_Function, numba.njit(nogil=True, **options)(function))

    return compile_


def entry_point(function: _Function) -> _Function:
    """`cached`, for a function that allocates nothing."""
    return cached(**_OPTIONS)(function)


def source_digest(*files: Path) -> str:
    """What an entry point must close over to be compiled anew when its callees change.

    numba watches only the entry point's own file, but it does key its cache on the values in the closure.
    """
    shared = [Path(__file__), Path(__file__).parent / "powerflow" / "engine.py"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in [*shared, *files])).hexdigest()


def announce_compilation(entry: object, message: str) -> None:
    """Print the message on stderr whenever the entry point is compiled, rather than loaded from disk."""

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"] is entry:
                print(message, file=sys.stderr, flush=True)

        def on_end(self, ended: Any) -> None:
            """numba requires both halves of a listener."""

    event.register("numba:compile", Announcer())
