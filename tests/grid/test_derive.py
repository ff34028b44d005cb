import copy

import numpy as np
import pandapower as pp
import pandapower.networks as networks
import pytest

from eneros_sim.analysis.check import check
from eneros_sim.analysis.derive.dispatch import present_of
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.errors import InputError
from eneros_sim.grid.io.m_file import read_m
from eneros_sim.grid.operating_data import to_toml
from eneros_sim.grid.overlay import operating_data_of
from eneros_sim.physics.state import State

# Two 60 MVA lines from a large unit to 100 MW of load, which has a unit of its own and a spur.
CORRIDOR = """mpc.baseMVA = 100;
mpc.bus = [1 3 0 0 0 0 1 1 0 230 1 1.1 0.9; 2 2 95 0 0 0 1 1 0 230 1 1.1 0.9; 3 1 5 0 0 0 1 1 0 230 1 1.1 0.9];
mpc.gen = [1 100 0 99 -99 1 100 1 400 0; 2 0 0 99 -99 1 100 1 400 0];
mpc.branch = [1 2 0 0.05 0 60 0 0 0 0 1; 1 2 0 0.05 0 60 0 0 0 0 1; 2 3 0 0.05 0 0 0 0 0 0 1];
"""


def unsecurable(grid):
    return [grid.switches.names[at] for at in grid.unsecurable]


@pytest.mark.parametrize("name", ["case14", "case24_ieee_rts", "case30", "case39", "case57", "case69"])
def test_a_published_case_becomes_playable_and_keeps_its_ratings(matpower_data, name):
    path = matpower_data / f"{name}.m"
    grid = load_grid(path)
    screen, units = Screener(grid).screen(State.initial(grid)), grid.generators
    assert screen.secure
    assert np.abs(screen.flows().deviation_hz).max() < 1e-5
    assert ((units.min_mw - 1e-9 <= units.setpoint_mw) & (units.setpoint_mw <= units.max_mw + 1e-9)).all()
    assert np.isfinite([units.ramp_mw, units.droop_mw_per_hz, units.min_mvar, units.max_mvar, units.cost_per_mwh]).all()
    assert np.isfinite(grid.branches.emergency_rating_mva).all()
    given_mva = read_m(path)["branch"][:, 5]
    assert not given_mva.all() or sorted(given_mva) == sorted(grid.branches.rating_mva)


def test_pandapower_agrees_that_a_moved_dispatch_meets_the_given_limits(matpower_data):
    grid = load_grid(matpower_data / "case30.m")
    assert check(grid, classic=True, contingencies=False).violations[0].element == "L6-8"
    net = copy.deepcopy(grid.net)
    net.gen.loc[0, "slack"] = True
    pp.runpp(net, enforce_q_lims=True, numba=False, lightsim2grid=False)
    assert (np.hypot(net.res_line.p_from_mw, net.res_line.q_from_mvar) <= net.line.rating_mva).all()
    assert net.res_bus.vm_pu.between(net.bus.min_vm_pu, net.bus.max_vm_pu).all()


def test_the_dispatch_moves_until_one_line_can_carry_it_and_the_spur_blocks_nothing(write):
    grid = load_grid(write("corridor.m", CORRIDOR))
    assert 60 < grid.generators.setpoint_mw[0] < 1.2 * 60
    assert unsecurable(grid) == ["L2-3"]
    assert grid.branches.index["L2-3"] not in grid.contingencies
    assert any("cut off load" in note and "L2-3" in note for note in grid.notes)


def test_the_dispatch_moves_until_the_loss_of_the_large_unit_is_gentle_enough(write):
    """With no governor, losing P from 2 × 1,400 MWs leaves P × 50 / 2,800 Hz/s, so the limit of 1 allows 56 MW."""
    write("corridor.operating.toml", "[generators]\nG1.inertia_mws = 1400\nG2.inertia_mws = 1400")
    grid = load_grid(write("corridor.m", CORRIDOR))
    assert unsecurable(grid) == ["L2-3"]
    assert 50 < grid.generators.setpoint_mw[0] < 66


def test_a_rating_that_no_dispatch_meets_is_kept_and_reported(write):
    grid = load_grid(write("corridor.m", CORRIDOR.replace("2 3 0 0.05 0 0", "2 3 0 0.05 0 4")))
    assert grid.branches.rating_mva[2] == 4
    assert "L2-3 is at 125.0 %" in grid.notes[-1]


def test_a_grid_with_no_solution_says_so(write):
    result = check(write("corridor.m", CORRIDOR.replace("3 1 5 0", "3 1 9000 0")))
    assert result.outcome == "diverged"
    assert "No dispatch was found" in result.notes[-1]


def test_a_feeder_is_radial_with_a_stiff_infeed():
    grid = load_grid(networks.case33bw())
    assert (grid.radial, grid.generators.stiff.tolist(), len(grid.contingencies)) == (True, [True], 0)


def test_a_feeder_with_parallel_transformers_is_radial_and_one_with_a_ring_is_not():
    net = networks.simple_mv_open_ring_net()
    pp.create_transformer(net, 0, 1, net.trafo.std_type[0])
    assert load_grid(net).radial
    net.switch["closed"] = True
    assert not load_grid(net).radial


def random_net(rng):
    """A ring with generation that pushes voltage up, limits close to its own flows, and some limits missing."""
    net, count = pp.create_empty_network(), 5
    low, high = rng.uniform(0.96, 1.0), rng.uniform(1.01, 1.05)
    pp.create_buses(net, count, 20, **({"min_vm_pu": low, "max_vm_pu": high} if rng.random() < 0.8 else {}))
    pp.create_ext_grid(net, 0, vm_pu=rng.uniform(0.99, 1.04))
    ring = np.arange(count)
    pp.create_lines_from_parameters(net, ring, (ring + 1) % count, rng.uniform(4, 12, count), 0.4, 0.35, 10, 1)
    pp.create_loads(net, ring[1:], rng.uniform(-5, 3, count - 1), rng.uniform(0, 0.5, count - 1))
    if rng.random() < 0.5:
        pp.create_gen(net, 2, 1, vm_pu=rng.uniform(1, 1.03), min_p_mw=0, max_p_mw=1.2)
    pp.runpp(net, numba=False, lightsim2grid=False)
    net.line["max_i_ka"] = np.where(rng.random(count) < 0.8, net.res_line.i_ka * rng.uniform(0.97, 1.1, count), np.nan)
    return net


@pytest.mark.parametrize("seed", range(12))
def test_deriving_never_creates_a_violation_that_the_file_did_not_have(seed):
    net = random_net(np.random.default_rng(seed))
    filed, derived = (
        {(each.kind, each.element) for each in check(net, classic=classic, contingencies=False).violations}
        for classic in (True, False)
    )
    assert derived <= filed


def test_a_rating_derived_from_an_emergency_rating_holds_the_base_case(write):
    write("corridor.operating.toml", "[branches]\nL2-3.emergency_rating_mva = 5.5")
    grid = load_grid(write("corridor.m", CORRIDOR))
    assert (present_of(grid).severity_points, grid.branches.rating_mva[2]) == (0, 5.5)


def test_the_file_beside_a_grid_overrides_what_is_derived(write):
    path = write("corridor.m", CORRIDOR)
    derived = load_grid(path)
    text = 'ties = ["D3@B1"]\n[frequency]\nnominal_hz = 60\n[branches]\nL2-3.rating_mva = 9\n'
    write("corridor.operating.toml", text + "[generators]\nG2 = { setpoint_mw = 45, ramp_mw = 3 }")
    grid = load_grid(path)
    assert derived.branches.rating_mva[2] != grid.branches.rating_mva[2] == 9
    assert grid.generators.setpoint_mw == pytest.approx([55, 45], abs=1e-3)
    assert (grid.generators.ramp_mw.tolist(), grid.frequency.nominal_hz) == ([100, 3], 60)
    assert grid.feeds.names[-1] == "D3@B1"


def test_operating_data_with_an_extension_in_capitals_are_read(write):
    write("corridor.operating.TOML", "[branches]\nL2-3.rating_mva = 9")
    assert load_grid(write("corridor.m", CORRIDOR)).branches.rating_mva[2] == 9


def test_printed_operating_data_load_to_the_same_grid_with_nothing_left_to_derive(write, matpower_data):
    path = write("case.m", (matpower_data / "case24_ieee_rts.m").read_text())
    derived = load_grid(path)
    write("case.operating.toml", to_toml(operating_data_of(derived)))
    again = load_grid(path)
    assert derived.notes
    assert not again.notes
    assert operating_data_of(again) == operating_data_of(derived)
    assert present_of(again).flows().voltage_pu == pytest.approx(present_of(derived).flows().voltage_pu, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2\nnew = 1", "format: 2 is newer"),
        ("[branches]\nL2-33.rating_mva = 9", "unknown branch 'L2-33'; did you mean 'L2-3'"),
        ("[branches]\nL2-3.rating = 9", "branches.L2-3: unknown field 'rating'; did you mean 'rating_mva'"),
        ("double_busbar = []", "unknown field 'double_busbar'; did you mean 'double_busbars'"),
        ("[generators]\ndouble_busbars = []", "double_busbars: it stands in the section 'generators'; move it above"),
        ("[branches]\nL2-3.rating_mva = 9,5", "is not valid TOML: .*line 2"),
        ("[generators]\nG1.max_mw = nan", "generators.G1.max_mw: .*finite"),
        ("[generators]\nG1.setpoint_mw = 500", "G1: setpoint_mw 500 is outside 0..400"),
        ("[buses]\nB1.min_vm_pu = 1.2", "B1: min_vm_pu 1.2 is above max_vm_pu 1.1"),
        ('ties = ["D3@B3"]', "D3 already has a switch to that bus"),
        ('contingencies = ["D3@B3"]', "contingencies: unknown branch or generator"),
    ],
)
def test_bad_operating_data_are_refused_with_their_cause(write, text, message):
    write("corridor.operating.toml", text)
    with pytest.raises(InputError, match=f"corridor.operating.toml: .*{message}"):
        load_grid(write("corridor.m", CORRIDOR))
