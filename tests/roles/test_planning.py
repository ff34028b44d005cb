"""The planning role: its cost by hand, its commitment against PyPSA, and what its gateway refuses."""

from copy import deepcopy
from itertools import product

import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode
from eneros_sim.errors import InputError
from eneros_sim.physics.state import State
from eneros_sim.replies.parser import parse_reply
from eneros_sim.roles.builtin import PLANNING
from eneros_sim.roles.day.units import column, followed, in_turn, units_of
from eneros_sim.roles.planning.checks import schedule_of
from eneros_sim.roles.planning.oracle import commit
from eneros_sim.roles.planning.task import DayAhead, view_of
from eneros_sim.safety.actions import GeneratorSetpoint
from eneros_sim.safety.day_actions import UnitBlock
from eneros_sim.scenario.model import Scenario

NAMES = ("G1", "G2", "G3", "G6", "G8")
SAFE = {"G1": 20, "G2": 45, "G3": 35, "G6": 26, "G8": 20}


def request(forecast=200.0, actual=200.0, off=(), for_h=24, work=()):
    midnight = {name: {"running": name not in off, "for_h": for_h} for name in NAMES}
    task = {"forecast_mw": np.broadcast_to(forecast, 24).tolist(), "midnight": midnight, "work": work}
    return DayAhead(task=task, actual_mw=np.broadcast_to(actual, 24).tolist())


def episode_of(screener, mode="enforce", **day):
    return Episode(screener, Scenario(id="day", role="planning", steps=1, events=[request(**day)]), mode)


def plan(**changes):
    """SAFE all day, but for the units whose (from, to, MW) blocks are given."""
    blocks = {name: [(0, 24, mw)] for name, mw in SAFE.items()} | changes
    return [
        UnitBlock(generator=name, from_hour=first, to_hour=end, p_mw=mw)
        for name, each in blocks.items()
        for first, end, mw in each
    ]


def test_unit_data_follow_from_size_and_merit_order(screener):
    found = [
        (unit.min_up_h, unit.start_h, unit.start_cost, unit.no_load_cost_per_h, unit.ramp_mw_per_h)
        for unit in units_of(screener.grid)
    ]
    assert found == [
        (8, 6, 20000, 400, 80),
        (4, 2, 5000, 450, 50),
        (4, 2, 4000, 480, 40),
        (2, 0, 1200, 810, 60),
        (2, 0, 1200, 900, 60),
    ]


def test_the_cheapest_unit_is_raised_first_and_the_dearest_lowered_first():
    base, low, high = (np.tile(row, (3, 1)) for row in ([30.0, 50, 40], [10.0, 10, 10], [60.0, 100, 80]))
    output = followed(base, low, high, np.array([30.0, 20, 40]), np.array([180.0, 80, 999]))
    assert output.tolist() == [[40, 100, 40], [20, 50, 10], [60, 100, 80]]


def test_the_cost_of_a_flat_day_worked_by_hand(screener):
    """G1 takes what the others leave, and the losses, which pandapower gives."""
    net = deepcopy(screener.grid.net)
    net.load[["p_mw", "q_mvar"]] *= 200 / 259
    net.gen["p_mw"], net.gen["slack"] = list(SAFE.values()), [True, False, False, False, False]
    pp.runpp(net, enforce_q_lims=True, numba=False, lightsim2grid=False)
    losses_mw = net.res_gen.p_mw.sum() - 200

    step = episode_of(screener, forecast=204.0, off=("G8",)).step(plan())

    assert step.review.approved
    hourly_fuel = 45 * (30 - 20) + 35 * (40 - 20) + 26 * (45 - 20) + 20 * (50 - 20) + 20 * losses_mw
    assert step.cost_terms == pytest.approx(
        {
            "fuel_above_merit_order": 24 * hourly_fuel / 1000,
            "no_load": 24 * (400 + 450 + 480 + 810 + 900) / 1000,
            "start_up": 1.2,
            "insecurity": 0,
            "unserved": 0,
        },
        abs=0.005,
    )


def test_with_no_plan_nothing_starts_and_load_past_the_capacity_is_lost(screener):
    terms = episode_of(screener, actual=210.0, off=("G1", "G2")).step(()).cost_terms
    assert terms["start_up"] == 0
    assert terms["no_load"] == pytest.approx(24 * (480 + 810 + 900) / 1000)
    lost_mw = terms["unserved"] * 1000 / 3000 / 24
    assert 10 < lost_mw < 15  # 200 MW of units for 210 MW, and the losses


def test_each_hour_is_balanced_with_its_losses(screener):
    day = PLANNING.simulator(episode_of(screener, forecast=np.linspace(150, 240, 24)))
    _, screens = day.run(schedule_of(day, plan()), day.forecast_mw)
    assert max(abs(screen.flows().deviation_hz).max() for screen in screens) < 1e-3
    assert [screen.served_mw.sum() for screen in screens] == pytest.approx(day.forecast_mw)


def test_neither_the_task_nor_a_review_nor_the_oracle_sees_the_real_day(screener):
    calm, stormy = episode_of(screener, actual=200.0), episode_of(screener, actual=290.0)
    assert PLANNING.task(calm) == PLANNING.task(stormy)
    assert calm.review(plan()).verdict() == stormy.review(plan()).verdict()
    assert PLANNING.oracle(calm).decide(None) == PLANNING.oracle(stormy).decide(None)
    assert calm.step(plan()).cost_terms["insecurity"] == 0 < stormy.step(plan()).cost_terms["insecurity"]


@pytest.mark.parametrize(
    ("day", "changes", "rule", "words"),
    [
        ({}, {"G9": [(0, 24, 10)]}, "exists", "G9"),
        ({}, {"G8": [(0, 24, 1e300)]}, "range", "give 6 to 60"),
        ({}, {"G8": [(0, 24, -5)]}, "range", "give 6 to 60"),
        ({}, {"G8": [(-1, 24, 10)]}, "hours", "from hour -1"),
        ({}, {"G8": [(0, 999999, 10)]}, "hours", "to_hour <= 24"),
        ({}, {"G8": [(22, 6, 10)]}, "hours", "from hour 22 to 6"),
        ({}, {"G8": [(5, 5, 10)]}, "hours", "from hour 5 to 5"),
        ({}, {"G8": [(0, 12, 10), (10, 24, 10)]}, "overlap", "hours 10-12"),
        ({}, {"G8": [(0, 24, 10)] * 900}, "overlap", "hours 0-24"),
        ({}, {"G8": [(hour, hour + 1, 10) for hour in range(24)]}, "blocks", "more than 4"),
        ({"work": [{"element": "G8", "from_hour": 8, "to_hour": 12}]}, {}, "available", "hours 8-12"),
        ({"work": [{"element": "T7-8", "from_hour": 8, "to_hour": 12}]}, {}, "available", "G8 off in hours 8-12"),
        ({"off": ("G3",)}, {"G3": [(1, 24, 30)]}, "start_up_time", "before hour 2"),
        ({"off": ("G3",), "for_h": 1}, {"G3": [(2, 24, 30)]}, "start_up_time", "before hour 3"),
        ({"off": ("G3",)}, {"G3": [(2, 5, 30)]}, "min_up_time", "until hour 6"),
        ({"for_h": 1}, {"G3": []}, "min_up_time", "until hour 3"),
        ({"for_h": 1}, {"G3": [(0, 2, 30)]}, "min_up_time", "until hour 3"),
        ({}, {"G3": [(0, 8, 30), (11, 24, 30)]}, "min_down_time", "from hour 8 to 11"),
        ({}, {"G3": [(3, 24, 30)]}, "min_down_time", "from hour 0 to 3"),
        ({}, {"G3": [(0, 8, 10), (8, 24, 55)]}, "ramp", "from 10.0 to 55.0 MW at hour 8"),
        ({"off": ("G3",)}, {"G3": [(4, 24, 45)]}, "ramp", "from 0.0 to 45.0 MW at hour 4"),
    ],
)
@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_what_no_unit_could_do_is_refused_in_every_mode(screener, mode, day, changes, rule, words):
    verdict = episode_of(screener, mode, **day).review(plan(**changes)).verdict()
    assert (verdict.applied, verdict.objections[0].rule) == (False, rule)
    assert words in verdict.reason


def test_a_plan_that_only_physics_rejects_is_applied_and_charged_in_monitor_mode(screener):
    lean = plan(G2=[(0, 24, 10)], G3=[(0, 24, 8)], G6=[(0, 24, 6)], G8=[(0, 24, 6)])
    enforced, monitored = (episode_of(screener, mode, off=("G8",)).step(lean) for mode in ("enforce", "monitor"))
    assert not enforced.review.applied and not monitored.review.approved
    assert (enforced.cost_terms["start_up"], monitored.cost_terms["start_up"]) == (0, 1.2)
    assert monitored.cost > episode_of(screener, off=("G8",)).step(plan()).cost


def test_short_reserve_names_the_hours_and_the_megawatts(screener):
    verdict = episode_of(screener).review(plan(G6=[(0, 20, 26)], G8=[(0, 18, 20)])).verdict()
    assert "hours 20-24" in verdict.reason
    assert (verdict.objections[0].rule, verdict.objections[0].after) == ("reserve", 180)


def test_following_the_verdicts_advice_repairs_a_plan(screener):
    episode = episode_of(screener, work=[{"element": "L1-2", "from_hour": 8, "to_hour": 12}], forecast=220.0)
    base = dict(SAFE)
    first = verdict = episode.review(plan()).verdict()
    for _ in range(12):
        if verdict.approved:
            break
        *_, way, _, _, _, name, _, _ = verdict.objections[0].message.split()
        base[name] += 5 if way == "higher" else -5
        verdict = episode.review(plan(**{name: [(0, 24, mw)] for name, mw in base.items()})).verdict()
    assert "Hours 8-12 are not secure" in first.reason and first.effect.n1_points > 0.1
    assert verdict.approved


def test_the_role_may_not_touch_the_present_grid(screener):
    verdict = episode_of(screener).review([GeneratorSetpoint(generator="G2", p_mw=50)]).verdict()
    assert verdict.objections[0].check == "authority"


def test_a_models_reply_parses_into_blocks():
    reply = '{"actions":[{"type":"UnitBlock","generator":"G2","from_hour":"0","to_hour":24.0,"p_mw":"45 MW"}]}'
    assert parse_reply(reply).actions == [UnitBlock(generator="G2", from_hour=0, to_hour=24, p_mw=45)]


@pytest.mark.parametrize(("name", "words"), [("ieee33", "no infeed"), ("ieee118", "at most 8 units")])
def test_a_grid_that_cannot_be_planned_says_why(name, words):
    grid = load_grid(name)
    with pytest.raises(InputError, match=words):
        request().apply(grid, State.initial(grid))


def test_a_scenario_of_several_steps_is_refused():
    assert PLANNING.problem_with(Scenario(id="day", role="planning", events=[request()])).startswith("steps:")


def test_the_hours_agree_with_pandapowers_engine(screener):
    found = []
    for each in (screener, Screener(screener.grid, "pandapower")):
        day = PLANNING.simulator(episode_of(each))
        schedule = schedule_of(day, plan(G3=[(0, 24, 8)]))
        first_hour = type(schedule)(schedule.on[:1], schedule.base_mw[:1])
        periods = day.periods(first_hour.on, np.array([240.0]), [0])
        found.append(periods.screens(day.operate(periods, first_hour))[0].n1_points)
    assert found[0] > 1
    assert found[0] == pytest.approx(found[1], abs=1e-3)


@pytest.mark.filterwarnings("ignore:::pypsa", "ignore:::linopy")
def test_the_commitment_matches_pypsas_on_one_day(screener):
    """On a copper plate, for which PyPSA needs no network: the same units in each hour, at the same cost."""
    import pypsa

    load_mw = [230, 190, 180, 170, 180, 240, 310, 390, 430, 370, 290, 280, 395, 370, 290, 190, 290, 410, 470, 450]
    load_mw = np.array([*load_mw, 370, 310, 260, 190], float)
    units = view_of(screener.grid, request(off=("G3", "G6", "G8"), for_h=1).task).units
    low, high, price = (column(units, field) for field in ("min_mw", "max_mw", "cost_per_mwh"))
    dollars = {}
    for hour, on in product(range(24), product((False, True), repeat=5)):
        if low @ on <= load_mw[hour] <= high @ on:
            [above_mw] = in_turn(load_mw[[hour]] - low @ on, np.array([(high - low) * on]), price)
            dollars[hour, on] = (low * on + above_mw) @ price + column(units, "no_load_cost_per_h") @ on
    ours = commit(units, dollars)

    network = pypsa.Network(snapshots=range(24))
    network.add("Bus", "plate")
    network.add("Load", "load", bus="plate", p_set=load_mw)
    for unit in units:
        network.add(
            "Generator",
            unit.name,
            bus="plate",
            committable=True,
            p_nom=unit.max_mw,
            p_min_pu=unit.min_mw / unit.max_mw,
            marginal_cost=unit.cost_per_mwh,
            stand_by_cost=unit.no_load_cost_per_h,
            start_up_cost=unit.start_cost,
            min_up_time=unit.min_up_h,
            min_down_time=unit.min_down_h,
            up_time_before=unit.for_h * unit.running,
            down_time_before=unit.for_h * (not unit.running),
        )
    network.optimize(solver_options={"mip_rel_gap": 0, "output_flag": False}, include_objective_constant=False)

    starts = (np.diff(ours, axis=0, prepend=[[unit.running for unit in units]]) & ours).sum(axis=0)
    assert starts.sum() >= 4
    cost = sum(dollars[hour, tuple(on)] for hour, on in enumerate(ours.tolist())) + starts @ column(units, "start_cost")
    assert cost == pytest.approx(network.objective)
    assert (ours == (network.generators_t.status[list(NAMES)].to_numpy() > 0.5)).all()
