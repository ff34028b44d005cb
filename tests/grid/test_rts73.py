"""`rts73` against MATPOWER's copy of the same system, and its days against what the source's own files hold."""

import datetime

import numpy as np
import pytest
from pypower.api import ppoption, runpf

from eneros_sim import shipped
from eneros_sim.analysis.check import check
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.errors import InputError
from eneros_sim.grid.io.m_file import read_m
from eneros_sim.scenario.recorded_days import recorded_dates, recorded_day

SYNCHRONOUS = 96  # the first rows of the case's `gen`, and the only ones in service


@pytest.fixture
def case(matpower_data):
    return read_m(matpower_data / "case_RTS_GMLC.m")


@pytest.fixture
def grid():
    return load_grid("rts73")


def test_the_classic_power_flow_is_pypower_s(case):
    tables = {name: case[name] for name in ("bus", "gen", "branch")}
    solved, converged = runpf(tables | {"version": "2", "baseMVA": 100.0}, ppoption(VERBOSE=0, OUT_ALL=0))
    result = check("rts73", classic=True, contingencies=False)
    assert converged
    assert [result.buses[f"B{bus:.0f}"].vm_pu for bus in solved["bus"][:, 0]] == pytest.approx(solved["bus"][:, 7])
    assert result.losses_mw == pytest.approx(solved["branch"][:, [13, 15]].sum(), abs=1e-4)


def test_each_bus_keeps_its_units_limits_ramps_and_costs(case, grid):
    gen, units = case["gen"][:SYNCHRONOUS], grid.generators
    at = [grid.buses.index[f"B{bus:.0f}"] for bus in gen[:, 0]]
    points = case["gencost"][:SYNCHRONOUS, 4:]
    for ours, theirs, tolerance in (
        (units.max_mw, gen[:, 8], 1e-9),
        (units.min_mw, gen[:, 9], 1e-9),
        (units.max_mvar, gen[:, 3], 1e-9),
        (units.min_mvar, gen[:, 4], 1e-9),
        (units.ramp_mw, 5 * gen[:, 16], 1e-9),
        (units.cost_per_mwh * (units.max_mw - units.min_mw), points[:, -1] - points[:, 1], 1e-3),
    ):
        assert np.bincount(units.bus, ours) == pytest.approx(np.bincount(at, theirs), rel=tolerance)
    assert units.max_mw.max() == gen[:, 8].max() == 400
    assert sorted(grid.branches.rating_mva) == sorted(case["branch"][:, 5])


def test_a_day_holds_the_lines_of_the_source(grid):
    actual, forecast = recorded_day(grid, datetime.date(2020, 1, 3))
    region = np.array([name[1] for name in grid.loads.names])
    wind = [grid.plants.index[f"W{bus}"] for bus in (309, 317, 303, 122)]
    assert actual.load_mw.shape == forecast.load_mw.shape == (288, 51)
    assert actual.available_mw.shape == forecast.available_mw.shape == (288, 18)
    assert [actual.load_mw[1, region == each].sum() for each in "123"] == pytest.approx([874.6, 1104.2, 1247.9])
    assert actual.load_mw[0, grid.loads.index["D101"]] == pytest.approx(874.2 * 108 / 2850)
    assert actual.available_mw[0, wind].tolist() == [81.6, 700.8, 358.2, 664.2]
    assert forecast.available_mw[[0, 11, 12], wind[2]].tolist() == [429, 429, 563.7]
    assert not actual.load_mw.flags.writeable


def test_the_days_have_the_means_and_forecast_errors_of_the_whole_year(grid):
    days = [recorded_day(grid, date) for date in recorded_dates(grid)]
    (load, available), (load_forecast, forecast) = (
        [np.concatenate(steps) for steps in zip(*each, strict=True)] for each in zip(*days, strict=True)
    )
    wind = np.array(grid.plants.kind) == "wind"
    assert available[:, wind].sum(axis=1).mean() == pytest.approx(779, rel=0.05)
    assert np.abs((forecast - available)[:, wind].sum(axis=1)).mean() == pytest.approx(305, rel=0.05)
    assert (load_forecast - load).sum(axis=1).mean() == pytest.approx(122, rel=0.05)
    for powers in (available, forecast):
        assert ((powers >= 0) & (powers <= grid.plants.max_mw)).all()
        assert not powers[::288, ~wind].any(), "no sun at midnight"


def test_both_splits_have_every_month_and_weekday_and_no_two_days_touch(grid):
    train, test, both = (recorded_dates(grid, split) for split in ("train", "test", None))
    assert (len(train), len(test), sorted(train + test)) == (92, 30, list(both))
    assert min(np.diff(both)).days > 1
    for dates in (train, test):
        assert (len({date.month for date in dates}), len({date.weekday() for date in dates})) == (12, 7)


def test_a_day_that_is_not_there_is_refused(grid):
    assert recorded_dates(load_grid("ieee14")) == ()
    with pytest.raises(InputError, match="rts73: unknown recorded day '2020-01-02'"):
        recorded_day(grid, datetime.date(2020, 1, 2))
    with pytest.raises(InputError, match="unknown split 'tset'"):
        recorded_dates(grid, "tset")


def test_the_extract_is_small_and_has_its_notice():
    assert sum(path.stat().st_size for path in (shipped.GRIDS / "rts73.days").iterdir()) < 5e6
    assert "credit DOE/NREL/ALLIANCE" in (shipped.GRIDS / "rts73.NOTICE.md").read_text(encoding="utf-8")
