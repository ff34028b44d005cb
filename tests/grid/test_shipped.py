import pickle
import shutil
import subprocess
import sys
import tomllib
from dataclasses import asdict, replace

import numpy as np
import pandapower as pp
import pytest

from eneros_sim import shipped
from eneros_sim.analysis.check import check
from eneros_sim.analysis.derive.dispatch import present_of
from eneros_sim.analysis.load_grid import load_grid
from eneros_sim.analysis.screen import Screener
from eneros_sim.grid.io.sources import import_grid, shipped_grids
from eneros_sim.grid.io.stored_tables import read_converted
from eneros_sim.physics.state import State
from grids import make

MESHED = ["ieee14", "ieee30", "ieee118"]


def test_the_shipped_grids_are_listed_and_read_once():
    assert shipped_grids() == ["ieee14", "ieee30", "ieee33", "ieee118", "ieee14-flex", "rts73"]
    assert load_grid("ieee14") is load_grid("ieee14")


@pytest.mark.parametrize("name", shipped_grids())
def test_the_base_case_is_secure_at_nominal_frequency_with_nothing_derived(name):
    grid = load_grid(name)
    screen = Screener(grid).screen(State.initial(grid))
    assert (screen.severity_points, screen.n1_points, screen.unserved_mw) == (0, 0, 0)
    assert np.abs(screen.flows().deviation_hz).max() < 1e-5
    assert not grid.notes
    assert np.isfinite([grid.buses.min_vm_pu, *grid.bus_xy.T]).all()


@pytest.mark.parametrize("name", MESHED)
def test_many_outages_overload_something_and_loads_have_ties(name):
    grid = load_grid(name)
    screen = Screener(grid).screen(State.initial(grid))
    assert (screen.by_case.branch_mva > grid.branches.rating_mva).any(axis=1).mean() > 1 / 3
    assert len(grid.feeds) > 1.5 * len(grid.loads)
    assert not grid.feeds.closed[len(grid.loads) :].any()


@pytest.mark.parametrize("name", [*MESHED, "rts73"])
def test_exactly_the_insecure_outages_are_listed_as_unsecurable(name):
    grid = load_grid(name)
    insecure = {outage for outage, result in check(grid).contingencies.items() if not result.secure}
    assert insecure == {grid.switches.names[at] for at in grid.unsecurable}


@pytest.mark.parametrize(
    ("name", "published_mw"), [("ieee14", 13.393), ("ieee30", 17.557), ("ieee118", 132.863), ("ieee33", 0.2027)]
)
def test_the_file_s_own_dispatch_has_the_published_losses(name, published_mw):
    assert check(name, classic=True, contingencies=False).losses_mw == pytest.approx(published_mw, rel=2e-4)


def test_the_feeder_has_the_published_losses_as_built_and_in_its_best_configuration():
    grid = load_grid("ieee33")
    assert (grid.radial, grid.generators.stiff.tolist(), (~grid.branches.closed).sum()) == (True, [True], 5)
    closed = ~np.isin(grid.branches.names, ["L7-8", "L9-10", "L14-15", "L32-33", "L25-29"])
    best = replace(grid, branches=replace(grid.branches, closed=closed))
    assert [round(1000 * check(each, contingencies=False).losses_mw, 1) for each in (grid, best)] == [202.7, 139.6]
    assert present_of(best).severity_points == 0


def test_governors_and_load_damping_are_five_and_one_per_cent():
    grid = load_grid("ieee14")
    assert grid.generators.droop_mw_per_hz * 0.05 * 50 == pytest.approx([200, 100, 80, 60, 60])
    assert grid.frequency.load_damping_per_hz * 0.01 * 50 == pytest.approx(0.01)


def test_the_net_of_a_grid_holds_its_dispatch():
    grid = load_grid("ieee14")
    net = pp.from_json_string(pp.to_json(grid.net))
    net.gen.loc[0, "slack"] = True
    pp.runpp(net, enforce_q_lims=True, numba=False, lightsim2grid=False)
    assert net.res_bus.vm_pu.to_numpy() == pytest.approx(np.abs(present_of(grid).flows().voltage_pu), abs=1e-6)


@pytest.mark.parametrize(("name", "maker"), [("ieee14", make.ieee14), ("ieee14-flex", make.ieee14_flex)])
def test_the_script_makes_the_shipped_operating_data(name, maker):
    assert {"format": 1} | maker()[1] == tomllib.loads((shipped.GRIDS / f"{name}.operating.toml").read_text())


@pytest.mark.parametrize("name", shipped_grids())
def test_stored_tables_are_those_that_pandapower_gives(name):
    path = shipped.GRIDS / f"{name}.json"
    assert read_converted(path, dict) is not None
    stored, fresh = (asdict(replace(import_grid(source).grid, make_net=None, source=None)) for source in (name, path))
    for column in ("y_ff_pu", "y_ft_pu", "y_tf_pu", "y_tt_pu"):
        np.testing.assert_allclose(stored["branches"].pop(column), fresh["branches"].pop(column), rtol=1e-12)
    np.testing.assert_equal(stored, fresh)


def test_stored_tables_are_not_used_once_the_net_has_changed(tmp_path):
    path = shutil.copytree(shipped.GRIDS, tmp_path / "grids") / "ieee14.json"
    path.write_text(path.read_text().replace("94.2", "95.2"))
    assert read_converted(path, dict) is None


def test_a_shipped_grid_loads_without_pandapower():
    code = "import sys; from eneros_sim import load_grid; load_grid('ieee14'); sys.exit('pandapower' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("classic", [False, True])
def test_a_grid_can_be_sent_to_another_process(classic):
    grid = pickle.loads(pickle.dumps(replace(load_grid("ieee14", classic=classic))))
    assert grid.net.gen.p_mw[1] == (40 if classic else 50)
