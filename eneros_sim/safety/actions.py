"""What an agent may ask for. These are shapes only: the gateway judges the values."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

MOST_ACTIONS = 1000


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GeneratorSetpoint(_Action):
    """Set a unit's active power."""

    type: Literal["GeneratorSetpoint"] = "GeneratorSetpoint"
    generator: str
    p_mw: float


class VoltageSetpoint(_Action):
    """Set the voltage that a unit holds at its bus."""

    type: Literal["VoltageSetpoint"] = "VoltageSetpoint"
    generator: str
    vm_pu: float


class SwitchToggle(_Action):
    """Open or close a branch, a unit or a load's feed."""

    type: Literal["SwitchToggle"] = "SwitchToggle"
    switch: str
    closed: bool


class LoadShed(_Action):
    """Hold `p_mw` of a load off; 0 restores it."""

    type: Literal["LoadShed"] = "LoadShed"
    load: str
    p_mw: float


class LogMessage(_Action):
    """Write a note."""

    type: Literal["LogMessage"] = "LogMessage"
    message: str


class PublishEvent(_Action):
    """Publish numbers: a forecast is the topic `forecast` with 24 values in MW."""

    type: Literal["PublishEvent"] = "PublishEvent"
    topic: str
    values: tuple[float, ...]


class EmergencyOverride(_Action):
    """Reserved for protection. The gateway refuses it from an agent in every mode."""

    type: Literal["EmergencyOverride"] = "EmergencyOverride"
    reason: str


Action = Annotated[
    GeneratorSetpoint | VoltageSetpoint | SwitchToggle | LoadShed | LogMessage | PublishEvent | EmergencyOverride,
    Field(discriminator="type"),
]


class Usage(BaseModel):
    """Tokens that a decision took. Null means that nobody reported them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: int | None = Field(default=None, ge=0)
    output: int | None = Field(default=None, ge=0)
    reasoning: int | None = Field(default=None, ge=0)


class Decision(BaseModel):
    """An agent's answer for one step. Its actions are one plan, approved or rejected whole."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rationale: str = ""
    actions: list[Action] = Field(default_factory=list, max_length=MOST_ACTIONS)
    usage: Usage | None = None
    trace: JsonValue = None
