"""Suites that several tests play, prepared once."""

from functools import cache
from pathlib import Path

from eneros_sim.runs.new_suite import Recipe, drawn_suite
from eneros_sim.runs.preflight import prepare
from eneros_sim.scenario.suites import Entry
from scenarios.measure import problems_of

shipped = cache(problems_of)


@cache
def fresh(grid, mix, count, seed):
    scenarios = drawn_suite(Recipe(grid, count, seed, mix)).scenarios
    return [prepare(Entry(Path(f"{scenario.id}.json"), scenario), "fast") for scenario in scenarios]


def of_roles(problems, *roles):
    return [problem for problem in problems if problem.scenario.role in roles]
