"""The trading role: its prices against pandapower, its cost by hand, and what its gateway refuses."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandapower as pp
import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.episode.episode import Episode
from eneros_sim.errors import InputError
from eneros_sim.physics.state import State
from eneros_sim.roles.builtin import TRADING
from eneros_sim.roles.trading.clearing import Offers, clear, shift_factors
from eneros_sim.roles.trading.settlement import delivered_mw
from eneros_sim.roles.trading.task import MarketOpen, Plant
from eneros_sim.safety.day_actions import OfferStep
from eneros_sim.scenario.model import Scenario

# Flat offers, so that a merit order can be read off: 200 MW at 20, 80 at 40, 60 at 45 and 60 at 50.
FLAT = {"G1": 20, "G3": 40, "G6": 45, "G8": 50}


def request(forecast=250.0, actual=250.0, own="G2", prices=FLAT, **task):
    rivals = [{"generator": name, "first_price": price, "last_price": price} for name, price in prices.items()]
    known = {"generator": own, "cost_per_mwh": 30, "price_cap": 300, "yesterday_prices": [40] * 24}
    known |= {"yesterday": {"load_mw": [250] * 24, "rivals": rivals}, "forecast_mw": np.resize(forecast, 24).tolist()}
    return MarketOpen(task=known | task, actual={"load_mw": np.resize(actual, 24).tolist(), "rivals": rivals})


def episode_of(screener, mode="enforce", **day):
    return Episode(screener, Scenario(id="market", role="trading", steps=1, events=[request(**day)]), mode)


def curve(*steps):
    return [OfferStep(up_to_mw=mw, price=price) for mw, price in steps]


@pytest.fixture(scope="module")
def copper(screener):
    """IEEE-14 with no congestion."""
    branches = screener.grid.branches
    wide = np.full(len(branches), 1e4)
    return Screener(replace(screener.grid, branches=replace(branches, rating_mva=wide, emergency_rating_mva=wide)))


@pytest.mark.parametrize(("scale", "out"), [(1.0, None), (1.2, None), (1.0, "L2-3"), (0.9, "T4-9")])
def test_nodal_prices_match_pandapowers_dc_opf(screener, scale, out):
    grid, closed = screener.grid, np.array([name != out for name in screener.grid.branches.names])
    units, net = grid.generators, deepcopy(grid.net)
    net.load["p_mw"] *= scale
    net.load["controllable"] = False
    net.gen["slack"], net.gen["min_p_mw"], net.gen["max_p_mw"] = np.arange(5) == 0, 0.0, units.max_mw
    for at, cost in enumerate(units.cost_per_mwh):
        pp.create_poly_cost(net, at, "gen", cp1_eur_per_mw=cost)
    for (table, row), rating_mva, on in zip(grid.branch_rows, grid.branches.rating_mva, closed, strict=True):
        item = net[table].loc[row]
        full_mva = item.sn_mva if table == "trafo" else 3**0.5 * item.max_i_ka * net.bus.vn_kv[item.from_bus]
        net[table].loc[row, ["max_loading_percent", "in_service"]] = 100 * rating_mva / full_mva / item.df, on
    pp.rundcopp(net)

    load_mw = np.bincount(net.load.bus, net.load.p_mw, len(grid.buses))[None]
    offers = Offers(units.bus, units.cost_per_mwh, units.max_mw[None])
    ours = clear(shift_factors(grid, closed), grid.branches.rating_mva, offers, load_mw)

    assert np.ptp(ours.price) > 5
    assert ours.price[0] == pytest.approx(net.res_bus.lam_p.to_numpy(), abs=1e-3)
    assert ours.award_mw[0] == pytest.approx(net.res_gen.p_mw.to_numpy(), abs=1e-2)


@pytest.mark.parametrize(
    ("steps", "profit"),
    [
        ((), 0),
        (((20, 0),), 20 * 10),  # G3 sets the price
        (((100, 38),), 52 * 8),  # its own step does
        (((100, 0),), 100 * -10),  # G1 does
        (((100, 300),), 0),
        (((30, 31), (100, 39.5)), 52 * 9.5),
    ],
)
def test_profit_forgone_worked_by_hand(copper, steps, profit):
    """G1 leaves 52 MW of the load. At best they all sell at G3's price of 40, for a cost of 30."""
    step = episode_of(copper, actual=252.0).step(curve(*steps))
    assert step.review.approved
    assert step.cost_terms == pytest.approx({"profit_forgone": 24 * (52 * 10 - profit) / 100, "imbalance": 0}, abs=0.01)


def test_imbalance_worked_by_hand(copper):
    """It expects 20 MW an hour and is awarded 40, at its own price of 38. The fuel lasts 15 hours of the 24."""
    step = episode_of(copper, forecast=220.0, actual=240.0, fuel_mwh=600).step(curve((100, 38)))
    by_hand = {"profit_forgone": (600 * 10 - 600 * 8) / 100, "imbalance": 9 * 40 * 0.5 * 38 / 100}
    assert step.cost_terms == pytest.approx(by_hand, abs=0.01)


def test_no_award_is_below_the_units_minimum(copper):
    simulator = TRADING.simulator(episode_of(copper, forecast=[205.0, 215.0]))
    awards = simulator.market.awards(simulator.task.expected, curve((100, 35)))
    assert (awards.own_mw[:2].tolist(), awards.price[:2].tolist()) == ([0, 15], [40, 35])


def test_a_unit_ramps_down_ahead_of_a_fall_and_never_gives_more_than_its_award():
    plant = Plant(name="G", min_mw=0, max_mw=100, ramp_mw_per_h=30, cost_per_mwh=1, fuel_mwh=None)
    assert delivered_mw(plant, np.array([0.0, 100, 100, 100, 10])).tolist() == [0, 30, 60, 40, 10]


def test_neither_the_task_nor_a_review_nor_the_oracle_sees_the_real_day(copper):
    one, other = episode_of(copper, actual=250.0), episode_of(copper, actual=330.0)
    assert TRADING.task(one) == TRADING.task(other)
    assert one.review(curve((100, 38))).verdict() == other.review(curve((100, 38))).verdict()
    assert TRADING.oracle(one).decide(None) == TRADING.oracle(other).decide(None)


@pytest.mark.parametrize(
    ("steps", "rule"),
    [
        ([(101, 30)], "range"),
        ([(1e300, 30)], "range"),
        ([(-20, 30)], "range"),
        ([(5, 30)], "range"),
        ([(50, 300.01)], "price_cap"),
        ([(50, -1)], "price_cap"),
        ([(50, 40), (80, 39)], "rising"),
        ([(50, 30), (40, 35)], "rising"),
        ([(50, 30), (50, 30)], "rising"),
        ([(10 + step / 20, 30) for step in range(1000)], "steps"),
    ],
)
@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_a_curve_that_the_market_does_not_take_is_refused_in_every_mode(screener, mode, steps, rule):
    verdict = episode_of(screener, mode).review(curve(*steps)).verdict()
    assert (verdict.applied, [objection.rule for objection in verdict.objections]) == (False, [rule])


@pytest.mark.parametrize(
    ("day", "rule", "words"),
    [
        ({"fuel_mwh": 600}, "fuel", "1200 MWh"),
        ({"forecast": [200.0, 280.0], "actual": [200.0, 280.0]}, "ramp", "from 0.0 to 80.0 MW at hour 1"),
    ],
)
def test_an_undeliverable_award_is_rejected_or_in_monitor_mode_charged(copper, day, rule, words):
    enforced, monitored = (episode_of(copper, mode, **day).step(curve((100, 38))) for mode in ("enforce", "monitor"))
    assert enforced.review.refusals[0].rule == rule and words in enforced.review.verdict().reason
    assert enforced.cost_terms["imbalance"] == 0 < monitored.cost_terms["imbalance"]


def test_an_award_that_passes_in_dc_and_overloads_a_branch_in_ac_is_rejected(screener):
    """With no emergency margin, G8's reactive power takes its transformer past a rating that its MW just fill."""
    branches = screener.grid.branches
    tight = np.where(np.array(branches.names) == "T7-8", branches.rating_mva, 1e4)
    grid = replace(screener.grid, branches=replace(branches, rating_mva=tight, emergency_rating_mva=tight))
    episode = episode_of(Screener(grid), own="G8", prices={"G1": 20, "G2": 40, "G3": 45, "G6": 50}, forecast=330.0)
    [objection] = episode.review(curve((60, 0))).refusals
    assert (objection.rule, objection.element) == ("emergency", "T7-8")
    assert episode.review(curve((30, 0))).approved


def test_load_that_the_market_cannot_meet_is_priced_at_the_cap(copper):
    simulator = TRADING.simulator(episode_of(copper, forecast=900.0))
    assert simulator.market.awards(simulator.task.expected, ()).price.tolist() == [300] * 24


@pytest.mark.parametrize(("name", "words"), [("ieee33", "no infeed"), ("ieee118", "at most 60 buses")])
def test_a_grid_with_no_market_says_why(name, words):
    grid = load_grid(name)
    with pytest.raises(InputError, match=words):
        request().apply(grid, State.initial(grid))


def test_a_missing_rival_is_named(screener):
    with pytest.raises(InputError, match=r"task\.yesterday\.rivals: name each other unit once"):
        request(prices={"G1": 20}).apply(screener.grid, State.initial(screener.grid))
