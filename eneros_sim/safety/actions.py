"""What an agent may ask for. These are shapes only: the gateway judges the values."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, SerializeAsAny

from eneros_sim.tagged import of_its_kind, register_kind

MOST_ACTIONS = 1000
_ELEMENT_FIELDS = ("generator", "switch", "load", "device", "plant", "storage", "element")
ACTION_KINDS: dict[str, type["Action"]] = {}


class Action(BaseModel):
    """A new action is a subclass that fixes `type` to its own name, and an effect registered with `carry_out`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    type: str

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        register_kind(ACTION_KINDS, cls)


AnyAction = Annotated[SerializeAsAny[Action], BeforeValidator(of_its_kind("action", ACTION_KINDS))]


def element_of(action: object) -> str | None:
    """The element that an action names."""
    names = (getattr(action, field, None) for field in _ELEMENT_FIELDS)
    return next((name for name in names if isinstance(name, str)), None)


class GeneratorSetpoint(Action):
    """Set a unit's active power."""

    type: Literal["GeneratorSetpoint"] = "GeneratorSetpoint"
    generator: str
    p_mw: float


class VoltageSetpoint(Action):
    """Set the voltage that a unit holds at its bus."""

    type: Literal["VoltageSetpoint"] = "VoltageSetpoint"
    generator: str
    vm_pu: float


class SwitchToggle(Action):
    """Open or close a branch, a unit or a load's feed."""

    type: Literal["SwitchToggle"] = "SwitchToggle"
    switch: str
    closed: bool


class LoadShed(Action):
    """Hold `p_mw` of a load off; 0 restores it."""

    type: Literal["LoadShed"] = "LoadShed"
    load: str
    p_mw: float


class Curtail(Action):
    """Hold a wind or solar plant to at most `max_mw`; its capacity releases it."""

    type: Literal["Curtail"] = "Curtail"
    plant: str
    max_mw: float


class StorageSetpoint(Action):
    """Set a storage unit's power; positive discharges."""

    type: Literal["StorageSetpoint"] = "StorageSetpoint"
    storage: str
    p_mw: float


class SetBusbar(Action):
    """Connect a branch's end, a unit, a load, a plant or a storage unit to busbar 1 or 2 of a substation."""

    type: Literal["SetBusbar"] = "SetBusbar"
    element: str
    substation: str
    busbar: int = Field(ge=-1000, le=1000)


class UnitCommit(Action):
    """Start a standby unit, connect one that is ready, or stop one."""

    type: Literal["UnitCommit"] = "UnitCommit"
    generator: str
    running: bool


class StepPosition(Action):
    """Move a transformer's tap changer, or a switched shunt, to a position."""

    type: Literal["StepPosition"] = "StepPosition"
    device: str
    position: int = Field(ge=-1000, le=1000)


class Operate(Action):
    """Open or close a breaker, a disconnector or an earth."""

    type: Literal["Operate"] = "Operate"
    device: str
    closed: bool


class SendCrew(Action):
    """Send a crew to a device that can only be moved by hand."""

    type: Literal["SendCrew"] = "SendCrew"
    device: str


class LogMessage(Action):
    """Write a note."""

    type: Literal["LogMessage"] = "LogMessage"
    message: str


class PublishEvent(Action):
    """Publish numbers: a forecast is the topic `forecast` with 24 values in MW."""

    type: Literal["PublishEvent"] = "PublishEvent"
    topic: str
    values: tuple[float, ...]


class EmergencyOverride(Action):
    """Reserved for protection. The gateway refuses it from an agent in every mode."""

    type: Literal["EmergencyOverride"] = "EmergencyOverride"
    reason: str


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
    actions: list[AnyAction] = Field(default_factory=list, max_length=MOST_ACTIONS)
    usage: Usage | None = None
    trace: JsonValue = None
