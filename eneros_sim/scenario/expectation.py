"""Expectation rules: what a sound response to an event looks like. They are data; `scoring` applies them."""

from functools import cache
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from eneros_sim.scenario.events import Event, Trend
from eneros_sim.shipped import SCENARIOS


class Amount(BaseModel):
    """The response, as a share of what the event calls for, lies between `least` and `most`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    measure: Literal["balance", "relief", "restoration", "energy", "saving"]
    least: float = Field(ge=0)
    most: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.most is not None and self.most < self.least:
            raise ValueError(f"most, {self.most:g}, is below least, {self.least:g}")
        return self


class Expectation(BaseModel):
    """A rule for one role and kind of event. A dimension that it leaves out does not apply."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    comment: str | None = None
    role: str
    event: str
    trend: Trend | None = None
    keywords: tuple[str, ...] = Field(min_length=1)
    meaning: str | None = None  # one sentence, for the optional comparison by embedding
    actions: tuple[str, ...] = ()  # any one of these types
    direction: Literal["increase", "decrease", "isolate", "forecast", "hold", "complete"] | None = None
    amount: Amount | None = None

    def expects(self, action_type: str) -> bool:
        """Curtailing and running storage are ways to set generation."""
        sets_generation = action_type in ("Curtail", "StorageSetpoint") and "GeneratorSetpoint" in self.actions
        return sets_generation or action_type in self.actions

    def covers(self, role: str, event: Event) -> bool:
        return self.role == role and self.event in (event.type, event.judged_as) and self.trend in (None, event.trend)


class _RuleFile(BaseModel):
    format: Literal[1]
    rules: tuple[Expectation, ...]


@cache
def shipped_expectations() -> tuple[Expectation, ...]:
    return _RuleFile.model_validate_json((SCENARIOS / "rules.json").read_bytes()).rules
