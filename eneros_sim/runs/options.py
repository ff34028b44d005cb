"""How a run is played."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from eneros_sim.episode.session import DEFAULT_BUDGET
from eneros_sim.errors import InputError, first_problem
from eneros_sim.safety.gateway import Mode
from eneros_sim.scoring.gates import Thresholds


class RunOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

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

    @classmethod
    def checked(cls, **options: object) -> "RunOptions":
        if isinstance(options.get("scenario"), str):
            options["scenario"] = (options["scenario"],)
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None
