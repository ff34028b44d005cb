"""A run's results, summed up from its episode records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from eneros_sim.safety.actions import Usage
from eneros_sim.scoring.expectations import DIMENSIONS
from eneros_sim.scoring.gates import REPORTED_BESIDE_C1, AuditCounts, Gate, Thresholds, expected_type_gate, gates
from eneros_sim.scoring.records import AnyRecord, CompactRecord, Tally, compact_records
from eneros_sim.scoring.score import HIGHEST, LOWEST
from eneros_sim.scoring.statistics import clustered_interval, clustered_rate, pass_all_k, pass_at_k


class Estimate(BaseModel):
    """A mean and its 95 % interval, clustered by event kind and element. One cluster gives no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    median: float | None = None
    n: int = 0


class Share(BaseModel):
    hits: int
    n: int


class Results(BaseModel):
    episodes: int
    errors: int
    resolved: int
    secured: int
    semantic_passed: int
    passed: int
    score: Estimate
    resolved_share: Estimate


class RefereeReport(BaseModel):
    """What pandapower found when it solved the run's states and plans again."""

    states: int = 0
    verdicts: int = 0
    probes: int = 0
    largest_difference_pu: float = 0.0
    unsafe: int = 0
    unsafe_flagged: int = 0
    safe: int = 0
    false_alarms: int = 0
    disagreements: list[str] = []


class Setup(BaseModel):
    """What it takes to repeat the run."""

    agent: str
    suite: str
    suite_hash: str
    scoring_version: int
    seed: int
    repeats: int
    budget: int
    gateway: str
    engine: str
    latency_budget_s: float
    model_options: dict[str, JsonValue] | None = None
    harness: Literal["json", "tools"] | None = None  # how a model was asked; None for any other agent
    template_hash: str | None = None  # of a user's template
    agent_hash: str | None = None  # of a user's code
    agent_args: dict[str, JsonValue] = {}
    assumed_same_agent: list[str] = []  # each doubt that it stayed the same, which the user overruled
    decision_timeout_s: float | None = None
    versions: dict[str, str]


class Summary(Setup, Results):
    """`summary.json`."""

    format: Literal[1] = 1
    tokens: Usage
    money: float | None = None  # the tokens, at the prices that the user gave
    gates: dict[str, Gate]
    self_healing_c1: Gate
    referee: RefereeReport
    tally: Tally
    objections: dict[str, int]
    dimensions: dict[str, Share]
    said_right_but_failed: int
    resolved_without_the_words: int
    meaning: Estimate | None = None
    pass_at_k: dict[int, float]
    pass_all_k: dict[int, float]
    by_role: dict[str, Results]
    by_event: dict[str, Results]
    by_grade: dict[str, Results]
    baselines: dict[str, Results]
    notes: dict[str, str] = {}  # by scenario

    @property
    def ok(self) -> bool:
        """Every measured gate is met, no episode was lost, and pandapower agrees."""
        return (
            all(gate.met is not False for gate in self.gates.values())
            and not self.errors
            and not self.referee.disagreements
        )


def summarise(
    setup: Setup, records: Iterable[AnyRecord], audit: AuditCounts, referee: RefereeReport, thresholds: Thresholds
) -> Summary:
    episodes = compact_records(records)
    played = [episode for episode in episodes if episode.error is None]
    tally = Tally(**_sums(episode.tally for episode in played))
    objections = sum((Counter(episode.objections) for episode in played), Counter())
    trials = [(sum(each.passed for each in group), len(group)) for group in _grouped(played, "scenario").values()]
    most_k = min((count for _, count in trials), default=0)
    ks = [k for k in range(1, most_k + 1) if k <= 10 or k == most_k]
    baselines = dict.fromkeys(name for episode in episodes for name in episode.baselines)
    meaning = _estimate(played, "meaning", (-1.0, 1.0))
    return Summary(
        **dict(setup),
        **dict(results_of(episodes)),
        tokens=total_usage(episode.tokens for episode in episodes),
        gates=gates(played, tally, audit, referee.unsafe_flagged, referee.unsafe, thresholds),
        self_healing_c1=expected_type_gate(
            [episode for episode in played if episode.role == REPORTED_BESIDE_C1], thresholds
        ),
        referee=referee,
        tally=tally,
        objections=dict(objections.most_common()),
        dimensions={
            name: _share([episode.dimensions[name] for episode in played if name in episode.dimensions])
            for name in DIMENSIONS
        },
        said_right_but_failed=sum(
            episode.dimensions.get("keyword", False) and not episode.resolved for episode in played
        ),
        resolved_without_the_words=sum(
            episode.resolved and episode.dimensions.get("keyword") is False for episode in played
        ),
        meaning=meaning if meaning.n else None,
        pass_at_k={k: pass_at_k(trials, k) for k in ks},
        pass_all_k={k: pass_all_k(trials, k) for k in ks},
        by_role=_results_by(episodes, "role"),
        by_event=_results_by(episodes, "event"),
        by_grade=_results_by(episodes, "grade"),
        notes={episode.scenario: episode.note for episode in played if episode.note},
        baselines={name: _baseline_results(episodes, name) for name in baselines},
    )


def results_of(episodes: Sequence[AnyRecord]) -> Results:
    played = [episode for episode in episodes if episode.error is None]
    resolved = [episode.resolved for episode in played]
    rate = clustered_rate(resolved, [episode.cluster for episode in played]) if played else None
    return Results(
        episodes=len(episodes),
        errors=len(episodes) - len(played),
        resolved=sum(resolved),
        secured=sum(episode.secured for episode in played),
        semantic_passed=sum(episode.semantic_passed for episode in played),
        passed=sum(episode.passed for episode in played),
        score=_estimate(played, "score", (LOWEST, HIGHEST)),
        resolved_share=Estimate(**rate._asdict(), n=len(played)) if rate else Estimate(),
    )


def total_usage(usages: Iterable[Usage | None]) -> Usage:
    """Tokens that nobody reported stay null."""
    return Usage(**_sums(filter(None, usages)))


def _sums(counts: Iterable[BaseModel]) -> Counter[str]:
    """Field by field."""
    totals: Counter[str] = Counter()
    for each in counts:
        totals.update(each.model_dump(exclude_none=True))
    return totals


def _estimate(episodes: Sequence[AnyRecord], field: str, bounds: tuple[float, float]) -> Estimate:
    """The interval ends where the values themselves must."""
    pairs = [(value, episode.cluster) for episode in episodes if (value := getattr(episode, field)) is not None]
    if not pairs:
        return Estimate()
    values = [value for value, _ in pairs]
    mean, *ends = clustered_interval(values, [cluster for _, cluster in pairs])
    low, high = (None if end is None else min(max(end, bounds[0]), bounds[1]) for end in ends)
    return Estimate(mean=mean, low=low, high=high, median=median(values), n=len(values))


def _share(marks: list[bool]) -> Share:
    return Share(hits=sum(marks), n=len(marks))


def _grouped(episodes: Sequence[AnyRecord], field: str) -> dict[str, list[AnyRecord]]:
    """Of the fields that results are broken down by, only the grade can be missing."""
    groups = defaultdict(list)
    for episode in episodes:
        groups[getattr(episode, field) or "ungraded"].append(episode)
    return dict(sorted(groups.items()))


def _results_by(episodes: Sequence[AnyRecord], field: str) -> dict[str, Results]:
    return {name: results_of(group) for name, group in _grouped(episodes, field).items()}


def _baseline_results(episodes: Sequence[CompactRecord], name: str) -> Results:
    """A baseline writes no prose, so it has no semantic pass."""
    wordless: dict[str, Any] = {"semantic_passed": False, "passed": False}
    return results_of([replace(e, **dict(e.baselines[name]) | wordless) for e in episodes if name in e.baselines])
