"""What every engine must do, against cases worked by hand. Lines have x = 0.1 pu on 100 MVA, and no losses."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.errors import InputError
from eneros_sim.powerflow.engine import DEAD, NO_OUTAGE, Flows
from eneros_sim.powerflow.engines import ENGINES, make_engine
from tests.powerflow.seeded_states import base_cases, disagreements, every_outage, seeded_cases, with_units

X_PU = 0.1


def chain(buses, unit_buses, x_ohm=10.0):
    net = pp.create_empty_network(sn_mva=100)
    pp.create_buses(net, buses, 100)
    pp.create_lines_from_parameters(net, range(buses - 1), range(1, buses), 1, 0, x_ohm, 0, 1)
    pp.create_ext_grid(net, unit_buses[0])
    for bus in unit_buses[1:]:
        pp.create_gen(net, bus, 0.0)
    pp.create_load(net, buses - 1, 1.0)
    return net


def governed(net, **columns):
    usual = {"stiff": False, "setpoint_mw": 50, "min_mw": 10, "max_mw": 100, "droop_mw_per_hz": [40, 20]}
    return with_units(net, **usual | columns)


@pytest.fixture(params=ENGINES)
def name(request):
    return request.param


@pytest.fixture
def solve(name):
    def solve_one(grid, outage=NO_OUTAGE, **changes):
        flows = make_engine(grid, name).solve(base_cases(grid, [outage], **changes))
        assert all(np.isfinite(field).all() for field in flows)
        return Flows._make(field[0, 0] for field in flows)

    return solve_one


@pytest.mark.parametrize("load_pu", [1.0, 4.0, 4.99])
def test_two_buses_follow_the_upper_branch_of_the_nose_curve(solve, load_pu):
    flow = solve(with_units(chain(2, [0])), load_mw=[0, 100 * load_pu])
    vm2 = (1 + np.sqrt(1 - (2 * X_PU * load_pu) ** 2)) / 2
    mvar = 100 * X_PU * load_pu**2 / vm2
    assert flow.voltage_pu == pytest.approx([1, vm2 - 1j * X_PU * load_pu], abs=1e-7)
    assert flow.generator_mvar == pytest.approx([mvar], abs=1e-3)
    assert flow.branch_mw == pytest.approx([100 * load_pu])
    assert flow.branch_mva == pytest.approx([np.hypot(100 * load_pu, mvar)])


def test_a_start_on_the_lower_branch_does_not_lead_there(solve):
    flow = solve(with_units(chain(2, [0])), load_mw=[0, 480], start_pu=np.array([1, 0.36 - 0.48j]))
    assert flow.voltage_pu[1] == pytest.approx(0.64 - 0.48j)


def test_past_the_nose_nothing_is_solved_and_all_reads_zero(solve):
    flow = solve(with_units(chain(2, [0])), load_mw=[0, 501])
    assert not flow.solved
    assert list(flow.island) == [0, 0]
    assert not any(field.any() for field in flow[2:])


@pytest.mark.parametrize(
    ("load_mw", "damping_per_hz", "deviation_hz", "unit_mw"),
    [
        (130, 0.0, -0.5, [70, 60]),
        (70, 0.0, 0.5, [30, 40]),
        (190, 0.0, -2.0, [100, 90]),
        (125, 0.16, -0.3125, [62.5, 56.25]),
        (250, 0.04, -5.0, [100, 100]),
        (16, 0.05, 5.0, [10, 10]),
    ],
)
def test_droop_and_damping_close_the_balance(solve, load_mw, damping_per_hz, deviation_hz, unit_mw):
    flow = solve(governed(chain(3, [0, 1]), damping_per_hz=damping_per_hz), load_mw=[0, 0, load_mw])
    assert flow.deviation_hz == pytest.approx([deviation_hz] * 3, abs=1e-6)
    assert flow.generator_mw == pytest.approx(unit_mw, abs=1e-5)
    assert np.angle(flow.voltage_pu[0]) == pytest.approx(0)


@pytest.mark.parametrize("damping_per_hz", [0.0, 0.01])
def test_no_balance_within_ten_hertz_is_no_solution(solve, damping_per_hz):
    assert not solve(governed(chain(3, [0, 1]), damping_per_hz=damping_per_hz), load_mw=[0, 0, 225]).solved


def test_units_come_down_from_beyond_their_range(solve):
    flow = solve(governed(chain(3, [0, 1]), setpoint_mw=120), load_mw=[0, 0, 120])
    assert flow.generator_mw == pytest.approx([40, 80])


def test_a_stiff_unit_takes_the_balance_beyond_every_limit(solve):
    grid = governed(chain(3, [0, 1]), stiff=[False, True], setpoint_mw=[5, 50], max_mvar=[100, 1])
    flow = solve(grid, load_mw=[0, 0, 150])
    assert flow.generator_mw == pytest.approx([5, 145])
    assert flow.voltage_pu[1] == pytest.approx(1)
    assert not flow.deviation_hz.any()


def test_each_island_has_its_own_frequency_and_angle(solve):
    flow = solve(governed(chain(4, [1, 3])), outage=1, load_mw=[70, 0, 30, 0])
    assert list(flow.island) == [0, 0, 2, 2]
    assert flow.deviation_hz == pytest.approx([-0.5, -0.5, 1, 1])
    assert np.angle(flow.voltage_pu[[0, 2]]) == pytest.approx([0, 0])
    assert flow.branch_mw == pytest.approx([-70, 0, -30])


def test_an_island_without_a_unit_is_dead(solve):
    flow = solve(governed(chain(3, [0, 1])), outage=1, load_mw=[0, 100, 40])
    assert flow.solved
    assert list(flow.island) == [0, 0, DEAD]
    assert flow.voltage_pu[2] == 0
    assert flow.generator_mw == pytest.approx([50, 50])


def test_an_island_without_load_shuts_down(solve):
    flow = solve(governed(chain(3, [0, 1])), outage=0, load_mw=[0, 0, 40])
    assert list(flow.island) == [DEAD, 1, 1]
    assert flow.generator_mw == pytest.approx([0, 40])


def test_a_classic_grid_is_dead_without_its_slack(solve):
    grid = with_units(chain(3, [0, 1]))
    flow = solve(grid, outage=len(grid.branches))
    assert flow.solved
    assert (flow.island == DEAD).all()


@pytest.mark.parametrize("limited", [0, 1])
@pytest.mark.parametrize(("setpoint_pu", "mvar"), [(1.05, 10.1), (0.95, -9.9)])
def test_any_unit_holds_its_reactive_limits(solve, limited, setpoint_pu, mvar):
    # With no active flow, Q = V (V - 1) / x: these limits give 1.01 and 0.99 pu.
    low, high, setpoints = np.full(2, -99.0), np.full(2, 99.0), np.ones(2)
    low[limited], high[limited], setpoints[limited] = -9.9, 10.1, setpoint_pu
    flow = solve(governed(chain(2, [0, 1]), min_mvar=low, max_mvar=high), load_mw=[50, 50], setpoint_vm_pu=setpoints)
    assert flow.generator_mvar[limited] == pytest.approx(mvar)
    assert abs(flow.voltage_pu[limited]) == pytest.approx(1.01 if mvar > 0 else 0.99)


def test_of_two_units_that_fight_the_stronger_holds_its_voltage(solve):
    grid = governed(chain(2, [0, 1]), min_mvar=-20, max_mvar=10.1)
    flow = solve(grid, load_mw=[50, 50], setpoint_vm_pu=[1.1, 1.0])
    assert flow.voltage_pu == pytest.approx([1.01, 1.0])
    assert flow.generator_mvar == pytest.approx([10.1, -10])


def test_an_island_that_runs_out_of_reactive_power_collapses(solve):
    grid = governed(chain(3, [0, 1]), max_mvar=20)
    assert solve(grid, load_mw=[0, 0, 100], load_mvar=[0, 0, 20]).solved
    assert not solve(grid, load_mw=[0, 0, 100], load_mvar=[0, 0, 40]).solved


def test_units_on_one_bus_share_its_setpoint_and_reactive_power(solve):
    grid = governed(chain(2, [0, 0]), max_mvar=[30, 10])
    state = {"load_mw": [100, 0], "load_mvar": [20, 0], "setpoint_vm_pu": [1.0, 1.04]}
    both, one = solve(grid, **state), solve(grid, outage=2, **state)
    assert both.voltage_pu[0] == pytest.approx(1.02)
    assert both.generator_mvar == pytest.approx([15, 5])
    assert one.voltage_pu[0] == pytest.approx(1.0)
    assert one.generator_mvar == pytest.approx([20, 0])


@pytest.mark.parametrize("shift_degree", [30, 150, 180, 330])
def test_a_vector_group_converges_from_a_cold_start(solve, shift_degree):
    net = chain(2, [0])
    pp.create_transformer_from_parameters(net, 1, pp.create_bus(net, 20), 100, 100, 20, 0, 10, 0, 0, shift_degree)
    flow = solve(with_units(net), load_mw=[0, 0, 200])
    assert flow.voltage_pu[2] == pytest.approx((0.8 - 0.4j) * np.exp(-1j * np.radians(shift_degree)))


def test_a_series_capacitor_that_cancels_a_line(solve):
    # Buses 0 and 3 are 0.1 pu apart, and the two branches of bus 1 add up to no admittance at all.
    net = chain(4, [3], x_ohm=[10, -10, 10])
    pp.create_line_from_parameters(net, 0, 3, 1, 0, 10, 0, 1)
    pp.create_line_from_parameters(net, 0, 2, 1, 0, 1e9, 0, 1)
    flow = solve(with_units(net), load_mw=[800, 0, 0, 0])
    assert flow.voltage_pu[0] == pytest.approx(0.8 - 0.4j)


def test_a_branch_that_is_nearly_a_short_circuit(solve):
    flow = solve(with_units(chain(4, [0], x_ohm=[5, 1e-5, 5])), load_mw=[0, 0, 0, 400])
    assert flow.voltage_pu[3] == pytest.approx(0.8 - 0.4j, abs=1e-6)


def test_stock_case14_has_the_published_losses(solve):
    grid = load_grid(pandapower.networks.case14(), classic=True)
    assert solve(grid).generator_mw.sum() - grid.loads.p_mw.sum() == pytest.approx(13.393, abs=5e-4)


def test_a_result_does_not_depend_on_its_neighbours(name):
    grid = load_grid("ieee14")
    engine, outages = make_engine(grid, name), every_outage(grid)
    together = engine.solve(seeded_cases(grid, [4, 90], outages))
    assert 0 < together.solved[1].sum() < len(outages)
    for position in (0, together.solved[1].argmin(), 22):
        alone = engine.solve(seeded_cases(grid, [90], outages[[position]]))
        for whole, part in zip(together, alone, strict=True):
            np.testing.assert_allclose(whole[1, position], part[0, 0], 0, 0 if name == "fast" else 1e-5)


def test_an_empty_batch_has_empty_flows(name):
    grid = load_grid("ieee14")
    cases = base_cases(grid)._replace(outages=np.zeros(0, np.int64))
    assert make_engine(grid, name).solve(cases).branch_mva.shape == (1, 0, len(grid.branches))


def test_cases_of_another_shape_are_refused(name):
    grid = load_grid("ieee14")
    with pytest.raises(ValueError, match="need the shapes"):
        make_engine(grid, name).solve(base_cases(grid, load_mw=[1.0]))


@pytest.mark.parametrize("field", ["load_mw", "load_mvar", "setpoint_mw", "setpoint_vm_pu"])
def test_a_value_that_is_not_a_number_is_refused(solve, field):
    grid = load_grid("ieee14")
    row = getattr(base_cases(grid), field)[0]
    row[1] = np.nan
    with pytest.raises(ValueError, match="not a finite number"):
        solve(grid, **{field: row})


def test_an_engine_can_be_copied_and_shared_by_threads(name):
    grid = governed(chain(3, [0, 1]))
    engine = make_engine(grid, name)
    engines = [engine, engine, copy.deepcopy(engine), pickle.loads(pickle.dumps(engine))]
    batches = [base_cases(grid, every_outage(grid), load_mw=[0, 10, mw]) for mw in (40, 50, 60, 70)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda one, cases: one.solve(cases), engines, batches))
    for cases, flows in zip(batches, results, strict=True):
        assert not disagreements(flows, engine.solve(cases))


def test_an_unknown_engine_is_named():
    with pytest.raises(InputError, match="did you mean 'fast'"):
        make_engine(load_grid("ieee14"), "fsat")
