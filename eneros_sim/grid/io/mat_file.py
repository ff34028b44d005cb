"""Reads the numeric fields of a MATPOWER case from a `.mat` file.

A damaged file can crash scipy's reader or make it claim any amount of memory, so it runs in a process of its own.
"""

import io
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from eneros_sim.errors import InputError
from eneros_sim.grid.io.files import MOST_BYTES, check_size, read_bytes
from eneros_sim.grid.io.m_file import Case

_HEADER_BYTES, _COMPRESSED = 128, 15
_MOST_SECONDS = 120
_MOST_MEMORY_BYTES = 2 * 10**9
_SEVERAL_CASES = 3  # the reader's exit status


def read_mat(path: Path) -> Case:
    content = read_bytes(path)
    try:
        check_size(_unpacked_bytes(content))
        reader = [sys.executable, "-P", "-m", __name__]
        output = subprocess.run(reader, input=content, capture_output=True, timeout=_MOST_SECONDS, check=True).stdout
    except (zlib.error, subprocess.SubprocessError) as error:
        if getattr(error, "returncode", None) == _SEVERAL_CASES:
            raise InputError("holds more than one case; save each in its own file") from None
        raise InputError("is damaged, or is no MAT file up to version 7; save it again with -v7") from None
    return dict(np.load(io.BytesIO(output), allow_pickle=False))


def _unpacked_bytes(content: bytes) -> int:
    """The size of the file's variables, counted until it passes the limit."""
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    at, total = _HEADER_BYTES, 0
    while at + 8 <= len(content) and total <= MOST_BYTES:
        kind, size = struct.unpack_from(f"{order}II", content, at)
        packed = content[at + 8 : at + 8 + size]
        total += len(zlib.decompressobj().decompress(packed, MOST_BYTES + 1) if kind == _COMPRESSED else packed)
        if not size:
            break
        at += 8 + size
    return total


def _numeric_fields(variables: dict[str, Any]) -> dict[str, Any]:
    """The fields of the one struct that has a bus table, or else the file's own variables."""
    arrays = {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}
    cases = [case for value in arrays.values() if "bus" in (value.dtype.names or ()) for case in value.flat]
    if len(cases) > 1:
        sys.exit(_SEVERAL_CASES)
    fields = {name: cases[0][name] for name in cases[0].dtype.names} if cases else arrays
    # Structs such as mpc.reserves are not used. A stand-in lets the note on what was left out name them.
    structs = {name: np.ones((1, 1)) for name, value in fields.items() if cases and value.dtype.names}
    return structs | {
        name: np.array(value, dtype=np.float64)
        for name, value in fields.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim == 2
    }


def _main() -> None:
    from scipy.io import loadmat

    if sys.platform == "linux":
        import resource

        # Counted from what the libraries have taken, which grows with the number of cores.
        taken_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (taken_bytes + _MOST_MEMORY_BYTES, hard))
    warnings.simplefilter("error")
    packed = io.BytesIO()
    np.savez(packed, **_numeric_fields(loadmat(io.BytesIO(sys.stdin.buffer.read()))))
    sys.stdout.buffer.write(packed.getvalue())


if __name__ == "__main__":
    _main()
