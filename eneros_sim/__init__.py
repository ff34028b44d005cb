"""Find out whether an AI agent can run a power grid."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from eneros_sim.agents.llm_agent import LlmAgent
    from eneros_sim.envs.policy import PolicyAgent
    from eneros_sim.episode.situation import BudgetSpent, Situation, to_prompt
    from eneros_sim.errors import InputError
    from eneros_sim.llm.client import ProviderError
    from eneros_sim.llm.providers import connect
    from eneros_sim.physics.check import check
    from eneros_sim.physics.loading import load_grid
    from eneros_sim.runs.dataframe import load_results
    from eneros_sim.runs.runner import evaluate
    from eneros_sim.safety.actions import (
        Decision,
        EmergencyOverride,
        GeneratorSetpoint,
        LoadShed,
        LogMessage,
        PublishEvent,
        SwitchToggle,
        VoltageSetpoint,
    )
    from eneros_sim.safety.reply import ReplyError, parse_reply
    from eneros_sim.safety.verdict import Verdict

ENVIRONMENTS = {
    "EnerOS/Operator-v0": "eneros_sim.envs.operator:OperatorEnv",
    "EnerOS/Dispatch-v0": "eneros_sim.envs.numeric:DispatchEnv",
    "EnerOS/Switching-v0": "eneros_sim.envs.numeric:SwitchingEnv",
}
for _id, _entry_point in ENVIRONMENTS.items():
    gymnasium.register(_id, _entry_point)

# Each name is imported on first use, since pandapower and numba take seconds to load.
_HOMES = {
    "agents.llm_agent": ("LlmAgent",),
    "envs.policy": ("PolicyAgent",),
    "episode.situation": ("BudgetSpent", "Situation", "to_prompt"),
    "errors": ("InputError",),
    "llm.client": ("ProviderError",),
    "llm.providers": ("connect",),
    "physics.check": ("check",),
    "physics.loading": ("load_grid",),
    "runs.dataframe": ("load_results",),
    "runs.runner": ("evaluate",),
    "safety.actions": (
        "Decision",
        "EmergencyOverride",
        "GeneratorSetpoint",
        "LoadShed",
        "LogMessage",
        "PublishEvent",
        "SwitchToggle",
        "VoltageSetpoint",
    ),
    "safety.reply": ("ReplyError", "parse_reply"),
    "safety.verdict": ("Verdict",),
}

__all__ = [
    "BudgetSpent",
    "Decision",
    "EmergencyOverride",
    "GeneratorSetpoint",
    "InputError",
    "LlmAgent",
    "LoadShed",
    "LogMessage",
    "PolicyAgent",
    "ProviderError",
    "PublishEvent",
    "ReplyError",
    "Situation",
    "SwitchToggle",
    "Verdict",
    "VoltageSetpoint",
    "check",
    "connect",
    "evaluate",
    "load_grid",
    "load_results",
    "parse_reply",
    "to_prompt",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
