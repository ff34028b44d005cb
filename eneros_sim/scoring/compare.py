"""Runs set side by side, scenario by scenario."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import isclose
from statistics import fmean
from typing import NamedTuple

from eneros_sim.scoring.records import EpisodeRecord
from eneros_sim.scoring.statistics import ALPHA, Difference, paired_difference
from eneros_sim.scoring.summary import Summary

MEASURES = ("score", "resolved")
_CONDITIONS = {
    "suite_hash": "suite",
    "scoring_version": "scoring version",
    "budget": "budget",
    "gateway": "gateway mode",
}


class ScenarioResult(NamedTuple):
    """Means over a scenario's repeats."""

    values: dict[str, float]  # by measure; an unscored scenario has no score
    cluster: Hashable
    reference_costs: tuple[float, float]  # the costs of doing nothing and of the reference

    def is_of_the_same_problem(self, other: "ScenarioResult") -> bool:
        costs = zip(self.reference_costs, other.reference_costs, strict=True)
        return self.cluster == other.cluster and all(isclose(*pair, rel_tol=1e-4, abs_tol=1e-4) for pair in costs)


@dataclass(frozen=True)
class ComparedRun:
    summary: Summary
    scenarios: dict[str, ScenarioResult]

    @classmethod
    def of(cls, summary: Summary, episodes: Iterable[EpisodeRecord]) -> "ComparedRun":
        """An episode that was lost says nothing of the agent, and is left out."""
        repeats = defaultdict(list)
        for episode in episodes:
            if episode.error is None:
                repeats[episode.scenario].append(episode)
        return cls(summary, {name: _scenario_result(records) for name, records in repeats.items()})

    def is_part_of(self, other: "ComparedRun") -> bool:
        """Whether the other run played this one's scenarios and more, by the same rules."""
        alike = self.summary.scoring_version == other.summary.scoring_version
        return (
            alike
            and self.scenarios.keys() < other.scenarios.keys()
            and all(each.is_of_the_same_problem(other.scenarios[name]) for name, each in self.scenarios.items())
        )


class Pair(NamedTuple):
    first: str
    second: str
    measure: str
    scenarios: int
    difference: Difference | None  # first less second; None where they share no scenario


def _scenario_result(records: Sequence[EpisodeRecord]) -> ScenarioResult:
    first, values = records[0], {"resolved": fmean(record.resolved for record in records)}
    if scores := [record.score for record in records if record.score is not None]:
        values["score"] = fmean(scores)
    return ScenarioResult(values, first.cluster, (first.nothing_cost or 0.0, first.reference_cost or 0.0))


def ranked(runs: Mapping[str, ComparedRun]) -> dict[str, ComparedRun]:
    """Those with a rank first. Then by mean score, and by the share resolved, with unscored runs last."""
    unranked = why_unranked(runs)

    def merit(name: str) -> tuple[bool, bool, float, float]:
        score, resolved = runs[name].summary.score.mean, runs[name].summary.resolved_share.mean
        return name not in unranked, score is not None, score or 0.0, resolved or 0.0

    return {name: runs[name] for name in sorted(runs, key=merit, reverse=True)}


def why_unranked(runs: Mapping[str, ComparedRun]) -> dict[str, str]:
    """A mean over other scenarios, or by other rules, has no place in a ranking. The largest like group has one."""
    reasons, groups = {}, defaultdict(list)
    for name, run in runs.items():
        summary = run.summary
        fuller = [len(other.scenarios) for other in runs.values() if run.is_part_of(other)]
        if summary.errors:
            reasons[name] = f"played {summary.episodes - summary.errors} of {summary.episodes} episodes"
        elif fuller:
            reasons[name] = f"played {len(run.scenarios)} of {max(fuller)} scenarios"
        else:
            groups[summary.scoring_version, len(run.scenarios), summary.suite_hash].append(name)
    chosen = max(groups, key=lambda key: (len(groups[key]), key), default=None)
    for key, names in groups.items():
        if chosen and key != chosen:
            reasons |= dict.fromkeys(names, f"scoring version {key[0]}" if key[0] != chosen[0] else "another suite")
    return reasons


def mismatches(runs: Mapping[str, ComparedRun]) -> list[str]:
    """Each way in which the runs' conditions differ."""
    summaries = {name: run.summary for name, run in runs.items()}
    lines = []
    for field, condition in _CONDITIONS.items():
        values = {name: getattr(each, field) for name, each in summaries.items()}
        if len(set(values.values())) > 1:
            if condition == "suite":
                values = {name: f"{each.suite} (hash {each.suite_hash})" for name, each in summaries.items()}
            lines.append(f"The {condition} differs: {'; '.join(f'{run} has {each}' for run, each in values.items())}.")
    return lines + [f"{name} lost {each.errors} episodes." for name, each in summaries.items() if each.errors]


def pairs(runs: Mapping[str, ComparedRun]) -> list[Pair]:
    """Every two runs on each measure. With more than two runs, Holm's method adjusts a measure's p-values."""
    found = []
    for measure in MEASURES:
        found += _holm([_pair(runs, first, second, measure) for first, second in combinations(runs, 2)])
    return found


def _pair(runs: Mapping[str, ComparedRun], first: str, second: str, measure: str) -> Pair:
    """Generated suites reuse their ids, so across suites an id alone does not make two scenarios the same."""
    a, b = runs[first], runs[second]
    one_suite = a.summary.suite_hash == b.summary.suite_hash
    shared = [
        (ours.values[measure], theirs.values[measure], ours.cluster)
        for name, ours in a.scenarios.items()
        if (theirs := b.scenarios.get(name))
        and measure in ours.values.keys() & theirs.values.keys()
        and (one_suite or ours.is_of_the_same_problem(theirs))
    ]
    return Pair(first, second, measure, len(shared), paired_difference(*zip(*shared, strict=True)) if shared else None)


def _holm(family: list[Pair]) -> list[Pair]:
    tested = sorted(
        (pair.difference.p_value, at, pair.difference)
        for at, pair in enumerate(family)
        if pair.difference and pair.difference.p_value is not None
    )
    adjusted, least = list(family), 0.0
    for rank, (p_value, at, difference) in enumerate(tested):
        least = min(1.0, max(least, (len(tested) - rank) * p_value))
        adjusted[at] = family[at]._replace(difference=difference._replace(p_value=least, significant=least < ALPHA))
    return adjusted
