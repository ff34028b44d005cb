"""The family in which the nadir alone forbids stopping a unit."""

from dataclasses import replace

import numpy as np
import pytest

from eneros_sim.analysis.screen import Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.episode.episode import Episode
from eneros_sim.episode.playthrough import play_plans
from eneros_sim.episode.role import role_named
from eneros_sim.generation.generator import Generator
from eneros_sim.roles.control.families.inertia import DISPATCH, stopping_plans
from eneros_sim.safety.actions import Curtail, StorageSetpoint, UnitCommit
from eneros_sim.scenario.series import load_series


def drawn(grid, number):
    screener = screener_for(grid, "fast")
    return screener, Generator(screener, load_series(), seed=5).one(role_named("dispatch"), DISPATCH[0], number)


@pytest.fixture(scope="module", params=[1, 2, 3])
def problem(request):
    return drawn("ieee14-flex", request.param)


def test_the_stop_is_rejected_for_the_nadir_and_resolves_it_without_inertia(problem):
    screener, scenario = problem
    opening = Episode(screener, scenario)
    plan = stopping_plans(opening)[0]
    [objection] = opening.review(plan).verdict().objections
    assert "nadir" in objection.message and objection.after < objection.limit == 49 < objection.before
    assert np.abs(opening.review(plan).after.rocof_hz_per_s).max() < 1

    units = screener.grid.generators
    plain = Screener(replace(screener.grid, generators=replace(units, inertia_mws=np.full(len(units), np.nan))))
    played = play_plans(plain, scenario, [plan])
    assert played.steps[0].review.approved
    assert (played.outcome.severity_points, played.outcome.n1_points) == (0, 0)


def test_the_oracle_curtails_or_charges_instead(problem):
    screener, scenario = problem
    kinds = {type(action) for plan in scenario.witness for action in plan}
    assert kinds & {Curtail, StorageSetpoint} and UnitCommit not in kinds
    assert play_plans(screener, scenario, scenario.witness).steps[-1].after.secure
