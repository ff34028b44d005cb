from .agents.llm_agent import LlmAgent
from .envs.policy import PolicyAgent
from .episode.situation import BudgetSpent, Situation, to_prompt
from .errors import InputError
from .llm.client import ProviderError
from .llm.providers import connect
from .physics.check import check
from .physics.loading import load_grid
from .runs.dataframe import load_results
from .runs.runner import evaluate
from .safety.actions import (
    Decision,
    EmergencyOverride,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    Operate,
    PublishEvent,
    SendCrew,
    StepPosition,
    SwitchToggle,
    UnitCommit,
    VoltageSetpoint,
)
from .safety.day_actions import OfferStep, ServiceOrder, UnitBlock
from .safety.reply import ReplyError, parse_reply
from .safety.verdict import Verdict

__version__: str
ENVIRONMENTS: dict[str, str]

__all__ = [
    "BudgetSpent",
    "Decision",
    "EmergencyOverride",
    "GeneratorSetpoint",
    "InputError",
    "LlmAgent",
    "LoadShed",
    "LogMessage",
    "OfferStep",
    "Operate",
    "PolicyAgent",
    "ProviderError",
    "PublishEvent",
    "ReplyError",
    "SendCrew",
    "ServiceOrder",
    "Situation",
    "StepPosition",
    "SwitchToggle",
    "UnitBlock",
    "UnitCommit",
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
