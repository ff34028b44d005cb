"""Prints how the built-in agents do on the suites, as Markdown: `python scenarios/measure.py [SUITE ...]`.

The figures are those of `eneros-sim run` with its defaults. This only leaves out the run folder and the referee.
"""

import sys
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from eneros_sim.episode.playthrough import play_agent
from eneros_sim.episode.role import Agent
from eneros_sim.episode.session import Session
from eneros_sim.runs.agent_spec import BUILT_IN
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job
from eneros_sim.runs.preflight import Problem, prepare
from eneros_sim.scenario.suites import load_suite
from eneros_sim.scoring.expectations import judge

TABLES = (
    ("semantic-20", "verify-100", "hard", "calm", "ieee30", "ieee118", "ieee33"),
    ("flex", "rts73"),
    ("commitment", "operation", "planning", "trading", "maintenance"),
)


class Measured(NamedTuple):
    resolved: int
    semantic: int
    passed: int
    score: float | None

    def __str__(self) -> str:
        return f"{self.resolved} / {self.passed}" + ("" if self.score is None else f" / {round(self.score)}")


def problems_of(suite: str) -> list[Problem]:
    return [prepare(entry, "fast") for entry in load_suite(suite).entries]


def played(problem: Problem, agent: str | Callable[[], Agent], **options: object) -> Session:
    session = Job(problem, 0, RunOptions.checked(**options)).session()
    player = BUILT_IN[agent].make(session.episode, BUILT_IN[agent].client) if isinstance(agent, str) else agent()
    play_agent(session, player)
    return session


def measure(problems: Sequence[Problem], agent: str | Callable[[], Agent], **options: object) -> Measured:
    standings, semantic = [], []
    for problem in problems:
        session = played(problem, agent, **options)
        said = {each.step: each.decision.rationale for each in session.attempts if each.verdict.approved}
        judgements = judge(problem.scenario, session.steps, said, problem.references.reference)
        standings.append(problem.references.standing(session.episode.outcome()))
        semantic.append(all(judgement.passed for judgement in judgements))
    resolved = [standing.resolved for standing in standings]
    scores = [standing.score for standing in standings if standing.score is not None]
    passed = sum(map(min, resolved, semantic))
    return Measured(sum(resolved), sum(semantic), passed, fmean(scores) if scores else None)


def main(suites: Sequence[str]) -> None:
    problems = {suite: problems_of(suite) for suite in suites}
    print("| agent |", " | ".join(f"`{suite}` ({len(each)})" for suite, each in problems.items()), "|")
    print("|---" * (len(suites) + 1) + "|")
    for agent in BUILT_IN:
        print(f"| `{agent}` |", " | ".join(str(measure(each, agent)) for each in problems.values()), "|", flush=True)


if __name__ == "__main__":
    for table in [sys.argv[1:]] if sys.argv[1:] else TABLES:
        main(table)
        print()
