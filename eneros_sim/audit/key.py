"""The secret that signs audit logs."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from eneros_sim.errors import InputError

_VARIABLE = "ENEROS_AUDIT_KEY"
_SHORTEST_KEY = 16


def key_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "eneros-sim" / "audit.key"


def audit_key(*, create: bool = True) -> bytes:
    """ENEROS_AUDIT_KEY, else the user's key file, which is made on first use unless `create` is off."""
    if _VARIABLE in os.environ:
        return _long_enough(os.fsencode(os.environ[_VARIABLE]), _VARIABLE)
    path = key_file()
    try:
        if not path.exists():
            if not create:
                raise InputError(f"no audit key: set {_VARIABLE} to the key that signed the run ({path} is not there)")
            _make(path)
        return _long_enough(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot use the audit key file ({error.strerror}); set {_VARIABLE}") from None


def _long_enough(text: bytes, source: str) -> bytes:
    key = text.strip()
    if (length := len(os.fsdecode(key))) < _SHORTEST_KEY:
        raise InputError(f"{source}: an audit key needs {_SHORTEST_KEY} characters or more, and this has {length}")
    return key


def _make(path: Path) -> None:
    """Linking a finished file into place lets one of several first runs win, and none read half a key."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
