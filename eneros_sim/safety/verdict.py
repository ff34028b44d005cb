"""What the gateway says of a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from eneros_sim.analysis.finding import Finding
from eneros_sim.safety.actions import Action, AnyAction

# "format" comes before the gateway: the answer was no plan at all.
Check = Literal["format", "authority", "device", "interlock", "present_state", "n1"]
_LONGEST_PLAN_TEXT = 400


def plan_text(actions: Sequence[Action]) -> str:
    text = "; ".join(" ".join(map(str, action.model_dump().values())) for action in actions)
    return f"({text if len(text) <= _LONGEST_PLAN_TEXT else text[:_LONGEST_PLAN_TEXT] + '...'})"


@dataclass(frozen=True)
class Objection:
    """One reason for a rejection. `before` is the value under doing nothing, and `after` that under the plan."""

    check: Check
    rule: str
    message: str
    element: str | None = None
    contingency: str | None = None
    before: float | None = None
    after: float | None = None
    limit: float | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Caution:
    """A soft constraint that a plan leaves missed, by `excess` in the unit that the message names."""

    name: str
    message: str
    excess: float
    cost: float  # in this step


class Refused(Exception):
    """An action that the agent may not take, or that no device can carry out."""

    def __init__(self, objection: Objection) -> None:
        super().__init__(objection.message)
        self.objection = objection


class Effect(BaseModel):
    """The grid as a plan leaves it."""

    model_config = ConfigDict(frozen=True)

    severity_points: float
    n1_points: float
    unserved_mw: float
    violations: list[Finding]
    n1_findings: list[Finding]


class Verdict(BaseModel):
    """`applied` says whether the plan reaches the grid: it differs from `approved` only outside `enforce` mode."""

    model_config = ConfigDict(frozen=True)

    approved: bool
    applied: bool
    actions: list[AnyAction] = []
    objections: list[Objection] = []
    effect: Effect | None = None  # None where the plan was refused before a power flow, or has no solution
    warnings: list[Caution] = Field(default=[], exclude_if=lambda found: not found)
    # In `project` mode: the set-points applied in place of the plan's own, and how far from those they are in MW.
    projected: list[AnyAction] | None = Field(default=None, exclude_if=lambda found: found is None)
    projection_distance: float | None = Field(default=None, exclude_if=lambda found: found is None)

    @classmethod
    def malformed(cls, reason: str) -> "Verdict":
        reason = reason.encode(errors="replace").decode()  # it may quote an agent's broken text
        return cls(approved=False, applied=False, objections=[Objection("format", "format", reason)])

    @property
    def reason(self) -> str:
        return " ".join(objection.message for objection in self.objections)

    @property
    def actions_text(self) -> str:
        """The plan in short, to remind a model of what it sent."""
        return plan_text(self.actions)

    def __str__(self) -> str:
        outcome = "Approved." if self.approved else f"Rejected. {self.reason}"
        if self.projected is not None:
            outcome += f" The nearest safe set-points, {self.projection_distance:.4g} MW away, are applied instead."
        elif self.applied and not self.approved:
            outcome += " The gateway only monitors, so the plan is applied all the same."
        return " ".join([outcome, *(warning.message for warning in self.warnings)])
