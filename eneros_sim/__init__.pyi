from .agents.llm_agent import LlmAgent
from .analysis.check import check
from .analysis.load_grid import load_grid
from .envs.policy import PolicyAgent
from .errors import InputError
from .llm.client import ProviderError
from .llm.providers import connect
from .observation.situation import BudgetSpent, Situation, to_prompt
from .replies.parser import ReplyError, parse_reply
from .runs.runner import evaluate
from .runs.storage.dataframe import load_results
from .safety.actions import (
    Curtail,
    Decision,
    EmergencyOverride,
    GeneratorSetpoint,
    LoadShed,
    LogMessage,
    Operate,
    PublishEvent,
    SendCrew,
    SetBusbar,
    StepPosition,
    StorageSetpoint,
    SwitchToggle,
    UnitCommit,
    VoltageSetpoint,
)
from .safety.day_actions import OfferStep, ServiceOrder, UnitBlock
from .safety.verdict import Verdict

__version__: str
ENVIRONMENTS: dict[str, str]
VECTOR_ENVIRONMENTS: dict[str, str]

__all__ = [
    "BudgetSpent",
    "Curtail",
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
    "SetBusbar",
    "Situation",
    "StepPosition",
    "StorageSetpoint",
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
