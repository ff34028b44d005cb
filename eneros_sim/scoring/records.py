"""What is kept of an episode: one line of results, and a transcript."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any

from pydantic import BaseModel, JsonValue

from eneros_sim.episode.history import Failure
from eneros_sim.safety.actions import Decision, Usage
from eneros_sim.safety.verdict import Verdict
from eneros_sim.scenario.model import Grade
from eneros_sim.scoring.expectations import Judgement


class PhysicalResult(BaseModel):
    """How an episode ended, by the physics alone."""

    score: float | None
    resolved: bool
    secured: bool


class Tally(BaseModel):
    """Counts over an episode's decisions. Every answer is a decision, a retry too."""

    decisions: int = 0
    timely: int = 0
    model_replies: int = 0
    unparsed: int = 0
    refused: int = 0  # the model or its server declined to answer
    unseeded: int = 0  # the model was asked without the episode's seed
    agent_errors: int = 0
    previews: int = 0
    first_tries: int = 0  # steps whose first answer was a plan with actions, or no plan at all
    first_try_approvals: int = 0
    rejected: int = 0
    needless_actions: int = 0  # grid actions proposed where the right answer is to do nothing


class EpisodeRecord(BaseModel):
    """A line of `episodes.jsonl`. An episode with an `error` was lost to the provider or runner, and passes nothing."""

    scenario: str
    repeat: int
    role: str
    event: str
    element: str | None = None
    grade: Grade | None = None
    score: float | None = None
    resolved: bool = False
    secured: bool = False
    semantic_passed: bool = False
    passed: bool = False
    error: str | None = None
    note: str | None = None  # where the scenario could not be judged as its file says
    cost: float | None = None
    nothing_cost: float | None = None
    reference_cost: float | None = None
    cost_terms: dict[str, float] = {}
    severity_points: float | None = None
    n1_points: float | None = None
    served_mw: float | None = None
    reference_served_mw: float | None = None
    faults_isolated: bool | None = None
    dimensions: dict[str, bool] = {}
    expected_type_proposed: bool | None = None
    meaning: float | None = None
    tally: Tally = Tally()
    objections: dict[str, int] = {}  # by rule
    tokens: Usage = Usage()
    baselines: dict[str, PhysicalResult] = {}  # on the first repeat only

    @property
    def cluster(self) -> tuple[str, str | None]:
        """Scenarios of one kind of event on one element are near copies, so statistics count them as one."""
        return self.event, self.element


EpisodeReader = Callable[[], Iterable[EpisodeRecord]]  # each call starts again, so that no list need be held


@dataclass(frozen=True, slots=True)
class CompactRecord:
    """The little of an episode that a summary needs, so that a long run need not be held in memory."""

    scenario: str
    role: str
    event: str
    grade: str | None
    cluster: tuple[str, str | None]
    score: float | None
    resolved: bool
    secured: bool
    semantic_passed: bool
    passed: bool
    error: str | None
    note: str | None
    expected_type_proposed: bool | None
    meaning: float | None
    dimensions: dict[str, bool]
    objections: dict[str, int]
    tally: Tally
    tokens: Usage
    baselines: dict[str, PhysicalResult]


AnyRecord = EpisodeRecord | CompactRecord


def compact_records(episodes: Iterable[AnyRecord]) -> list[CompactRecord]:
    """Equal parts are stored once, and most parts of most episodes are equal."""
    parts: dict[str, Any] = {}

    def shared(value: Any) -> Any:
        if isinstance(value, str):
            return sys.intern(value)
        return parts.setdefault(repr(value), value) if isinstance(value, tuple | dict | Tally | Usage) else value

    names = [field.name for field in fields(CompactRecord)]
    return [CompactRecord(*(shared(getattr(episode, name)) for name in names)) for episode in episodes]


class Turn(BaseModel):
    """One decision. `prompt` is what a model was sent; for another agent, the situation as a model would see it."""

    step: int
    prompt: str
    reply: str | None = None
    thinking: str | None = None
    decision: Decision | None = None
    verdict: Verdict
    failure: Failure | None = None
    latency_s: float
    usage: Usage | None = None
    previews: int = 0
    calls: int = 0  # its lines in calls.jsonl

    @property
    def plan(self) -> list[dict[str, Any]]:
        """The actions as plain data, like a step's `reference_plan`."""
        return [action.model_dump(mode="json") for action in self.decision.actions] if self.decision else []


class StepRecord(BaseModel):
    happened: list[str]  # events and protection, before the decision
    tripped: list[str]  # protection, after it
    cost_terms: dict[str, float]
    reference_plan: list[JsonValue]


class Transcript(BaseModel):
    """A line of `transcripts.jsonl`."""

    scenario: str
    repeat: int
    description: str
    turns: list[Turn]
    steps: list[StepRecord]
    judgements: list[Judgement]
