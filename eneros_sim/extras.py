"""Optional parts of the install."""

from importlib.util import find_spec

from eneros_sim.errors import InputError


def require(extra: str, *modules: str) -> None:
    """Raise an InputError that gives the install command, unless these top-level modules are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"this needs the {extra!r} extra ({module} is not installed); "
                f"in the eneros-sim checkout, run: pip install '.[{extra}]'"
            )
