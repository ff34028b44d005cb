"""How a run is played."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from eneros_sim.episode.session import DEFAULT_BUDGET
from eneros_sim.errors import InputError, first_problem, unknown
from eneros_sim.safety.gateway import Mode
from eneros_sim.scoring.gates import Thresholds

_TOKENS_PER_PRICE = 1e6


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    role: str | None = None
    scenario: tuple[str, ...] = ()
    limit: int | None = Field(default=None, ge=1)
    repeats: int = Field(default=1, ge=1)
    seed: int = Field(default=0, ge=0)
    budget: int = Field(default=DEFAULT_BUDGET, ge=0, le=1000)
    engine: Literal["fast", "pandapower"] = "fast"
    gateway: Mode = "enforce"
    referee: Literal["sample", "all"] = "sample"
    latency_budget_s: float = Field(default=30.0, gt=0)
    thresholds: Thresholds = Thresholds()
    meaning: bool = False

    agent_args: dict[str, Any] = {}
    tools: bool = False
    template: Path | None = None
    decision_timeout_s: float = Field(default=600.0, gt=0, le=1e6)
    in_process: bool = False

    # No result depends on the rest, so a resumed run may change them.
    assume_same_agent: bool = False
    workers: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = None
    max_time_s: float | None = Field(default=None, gt=0)
    max_tokens: int | None = Field(default=None, gt=0)
    max_cost: float | None = Field(default=None, gt=0)
    price_input: float | None = Field(default=None, ge=0)  # per million tokens, in any currency
    price_output: float | None = Field(default=None, ge=0)

    @field_validator("scenario", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        prices = (self.price_input, self.price_output)
        if None in prices and (self.max_cost or prices != (None, None)):
            raise ValueError("to count money, give both price_input and price_output, each per million tokens")
        return self

    @classmethod
    def checked(cls, **options: object) -> Self:
        for name in options:
            if name not in cls.model_fields:
                raise InputError(unknown("option", name, cls.model_fields))
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None

    @property
    def arguments(self) -> dict[str, Any]:
        """All that the agent is made with."""
        chosen = {"tools": self.tools, "template": self.template}
        return self.agent_args | {name: value for name, value in chosen.items() if value}

    def money(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.price_input is None or self.price_output is None:
            return None
        return (input_tokens * self.price_input + output_tokens * self.price_output) / _TOKENS_PER_PRICE
