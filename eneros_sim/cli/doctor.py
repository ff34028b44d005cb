"""`eneros-sim doctor`."""

import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from platform import python_version
from typing import Annotated

import typer

from eneros_sim.cli import exits, flags
from eneros_sim.cli.outputs import say

_EXTRAS = {"dask": "distributed", "inspect": "inspect_ai", "mcp": "mcp", "meaning": "onnxruntime"}


def doctor(
    agent: Annotated[
        str | None, typer.Option(help="The model or agent to check.  [default: the one in your settings, else ollama]")
    ] = None,
    agent_arg: flags.AgentArg = None,
) -> None:
    """Check the install, the server and the model, with no chat call. Exits 3 if only the model is missing."""
    from eneros_sim.cli.settings import settings

    chosen = settings(agent=agent, agent_args=flags.key_values(agent_arg))
    checks: dict[str, Callable[[], str]] = {
        "install": _install,
        "physics": _physics,
        "suite": partial(_suite, chosen.suite),
        "audit key": _audit_key,
        "agent": partial(_agent, chosen.agent or "ollama", chosen.options),
    }
    codes = [_report(name, check) for name, check in checks.items()]
    raise typer.Exit(min(filter(None, codes), default=exits.OK))


def _report(name: str, check: Callable[[], str]) -> int:
    try:
        code, text = exits.OK, check()
    except Exception as error:  # a broken install can raise anything, and the other checks still tell something
        code = exits.code_for(error)
        text = f"{type(error).__name__}: {error}" if code == exits.FAILED else str(error)
    say(f"{'FAILED' if code else 'ok':6}  {name:9}  {text}")
    return code


def _install() -> str:
    extras = ", ".join(extra for extra, module in _EXTRAS.items() if find_spec(module)) or "none"
    return f"eneros-sim {version('eneros-sim')} on Python {python_version()}; extras: {extras}"


def _physics() -> str:
    import numpy as np

    from eneros_sim.analysis.screen import PRESENT_ONLY
    from eneros_sim.analysis.screeners import screener_for
    from eneros_sim.audit.referee import AGREEMENT_PU
    from eneros_sim.physics.state import State

    screeners = (screener_for("ieee14", engine) for engine in ("fast", "pandapower"))
    ours, theirs = (each.screen(State.initial(each.grid), outages=PRESENT_ONLY).flows() for each in screeners)
    difference_pu = float(np.abs(ours.voltage_pu - theirs.voltage_pu).max())
    if not (ours.solved and difference_pu <= AGREEMENT_PU):
        raise ArithmeticError(f"the two engines differ by {difference_pu:.0e} pu on ieee14; install eneros-sim anew")
    return f"the fast engine agrees with pandapower {version('pandapower')} on ieee14, to {difference_pu:.0e} pu"


def _suite(source: str) -> str:
    from eneros_sim.runs.open_run import chosen_suite
    from eneros_sim.runs.options import RunOptions

    return f"{source} has {len(chosen_suite(source, RunOptions()))} well-formed scenarios"


def _audit_key() -> str:
    from eneros_sim.audit.key import audit_key, key_file

    if "ENEROS_AUDIT_KEY" not in os.environ and not key_file().exists():
        return f"the first run will make {key_file()}"
    audit_key(create=False)
    return "from ENEROS_AUDIT_KEY" if "ENEROS_AUDIT_KEY" in os.environ else str(key_file())


def _agent(source: str, options: dict[str, object]) -> str:
    from eneros_sim.runs.agent_spec import agent_spec_for
    from eneros_sim.runs.options import RunOptions

    spec = agent_spec_for(source, RunOptions.checked(**options))
    try:
        spec.check()
    finally:
        spec.release()
    served = f" at {spec.model_options['address']}" if spec.model_options else ""
    return f"{spec.name} is ready{served}"
