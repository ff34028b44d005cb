"""A whole run: preflight, episodes, referee, summary."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from eneros_sim.runs.audit import audit_key, read_records
from eneros_sim.runs.contestants import AgentSource, Contestant, contestant_for
from eneros_sim.runs.folder import RunFolder, claim_folder
from eneros_sim.runs.options import RunOptions
from eneros_sim.runs.play import Job, play_episode
from eneros_sim.runs.preflight import Problem, check_names, prepare
from eneros_sim.runs.referee import Referee
from eneros_sim.runs.stored import SUITE
from eneros_sim.runs.suite_copy import copy_suite
from eneros_sim.scenario.suites import Suite, load_suite
from eneros_sim.scoring.gates import TrailCounts
from eneros_sim.scoring.records import EpisodeRecord
from eneros_sim.scoring.score import SCORING_VERSION
from eneros_sim.scoring.summary import Setup, Summary, summarise

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
_RECORDED_PACKAGES = ("eneros-sim", "pandapower", "numpy", "scipy", "numba")


@dataclass(frozen=True)
class Run:
    folder: Path
    summary: Summary
    episodes: list[EpisodeRecord]


def evaluate(
    agent: AgentSource = "expert",
    suite: str | Path = "semantic-20",
    *,
    out: str | Path | None = None,
    progress: Progress = lambda stage, done, total: None,
    **options: object,
) -> Run:
    """Run an agent (a spec, a class or a factory) on a suite. `options` are those of `RunOptions`."""
    settings = RunOptions.checked(**options)
    chosen = load_suite(suite).select(role=settings.role, ids=settings.scenario, limit=settings.limit)
    for entry in chosen.entries:
        check_names(entry)
    audit_key()
    contestant = contestant_for(agent, settings.agent_args)
    problems: list[Problem] = []
    for entry in chosen.entries:
        progress("Preflight", len(problems), len(chosen))
        problems.append(prepare(entry, settings.engine))

    referee = Referee(settings.engine, settings.seed, everything=settings.referee == "all")
    with closing(RunFolder(claim_folder(None if out is None else Path(out)))) as folder:
        copy_suite(chosen, folder.path / SUITE)
        for repeat in range(settings.repeats):
            for problem in problems:
                progress("Episodes", len(folder.records), len(problems) * settings.repeats)
                result = play_episode(Job(problem, repeat, settings), contestant)
                folder.add(result)
                referee.offer(result.evidence)
        progress("Referee", 0, 1)
        trail = TrailCounts.of(read_records(folder.path))
        summary = summarise(
            _setup(contestant, chosen, settings), folder.records, trail, referee.report(), settings.thresholds
        )
        folder.finish(summary)
    return Run(folder.path, summary, folder.records)


def _setup(contestant: Contestant, suite: Suite, options: RunOptions) -> Setup:
    return Setup(
        agent=contestant.name,
        suite=suite.name,
        suite_hash=suite.digest(),
        scoring_version=SCORING_VERSION,
        seed=options.seed,
        repeats=options.repeats,
        budget=options.budget,
        gateway=options.gateway,
        engine=options.engine,
        latency_budget_s=options.latency_budget_s,
        model_options=contestant.model_options,
        versions={"python": python_version(), **{package: version(package) for package in _RECORDED_PACKAGES}},
    )
