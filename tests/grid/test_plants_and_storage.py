import re
from dataclasses import asdict

import numpy as np
import pandapower as pp
import pandapower.networks as networks
import pytest

from eneros_sim.analysis.check import check
from eneros_sim.errors import InputError
from eneros_sim.grid.io.sources import import_grid
from eneros_sim.grid.operating_data import to_toml
from eneros_sim.grid.overlay import operating_data_of


def noted(grid, pattern):
    return any(re.search(pattern, note) for note in grid.notes)


def assert_flows_of_runpp(net, grid):
    pp.runpp(net, numba=False, lightsim2grid=False)
    buses = check(grid, contingencies=False).buses
    assert [buses[f"B{bus}"].vm_pu for bus in net.bus.index] == pytest.approx(net.res_bus.vm_pu.tolist(), abs=1e-7)


@pytest.fixture
def flexible(station):
    pp.create_sgen(station, 12, 2, 0.5, sn_mva=4, scaling=0.5, type="Wind_MV")
    pp.create_storage(station, 11, -0.5, 4, soc_percent=25, min_e_mwh=0.4, min_p_mw=-1, max_p_mw=2)
    return station


def test_cigre_s_units_become_plants_and_storage_with_the_flows_of_runpp():
    net = networks.create_cigre_network_mv(with_der="all")
    net.switch["closed"] = True
    grid = import_grid(net).grid
    assert " ".join(grid.plants.names) == "PV3 PV4 PV5 PV6 PV8 PV9 PV10 PV11 W7 P5 P9 P9#2 P10"
    assert (grid.storage.names, grid.storage.setpoint_mw.tolist()) == (("E5", "E10"), [-0.6, -0.2])
    assert (grid.storage.max_mwh.tolist(), grid.storage.energy_mwh.tolist()) == ([1.2, 0.4], [0.6, 0.2])
    assert noted(grid, "max_mwh, 2 hours.*: E5, E10") and noted(grid, "half full: E5, E10")
    assert grid.net.sgen.empty and grid.net.storage.empty and not grid.buses.fixed_injection_mva.any()
    assert_flows_of_runpp(net, grid)
    classic = import_grid(net, classic=True).grid
    assert (len(classic.plants), len(classic.storage), len(classic.net.sgen)) == (0, 0, 13)


def test_kinds_sizes_and_what_stays_fixed(flexible):
    flexible.gen["in_service"] = False
    pp.create_sgen(flexible, 12, 1, type="wye", name="Windpark Nord", max_p_mw=3, sn_mva=5)
    pp.create_sgen(flexible, 41, 0.1, 0.4, type="PV_MV", name="near the wind farm")
    pp.create_sgen(flexible, 41, 2, name="Windsor CHP", sn_mva=1)
    pp.create_sgen(flexible, 41, 0, 0.3, sn_mva=1)
    pp.create_sgen(flexible, 41, 9, in_service=False)
    pp.create_load(flexible, 41, -0.7)
    pp.create_storage(flexible, 41, 0.2, 1, 0.1, sn_mva=0.3, max_p_mw=0, efficiency_percent=0.95)
    grid = import_grid(flexible).grid
    plants, storage = grid.plants, grid.storage
    assert (plants.names, plants.kind) == (("W12", "W12#2", "PV41", "P41"), ("wind", "wind", "solar", "other"))
    assert (plants.max_mw.tolist(), plants.available_mw.tolist()) == ([4, 3, 0.1, 2], [1, 1, 0.1, 2])
    assert plants.mvar_per_mw.tolist() == [0.25, 0, 0, 0]
    assert (storage.max_charge_mw.tolist(), storage.max_discharge_mw.tolist()) == ([2, 0.3], [1, 0.3])
    assert (storage.energy_mwh.tolist(), storage.efficiency.tolist()) == ([1, 0.5], [0.92, 0.95])
    assert grid.buses.fixed_injection_mva.sum() == pytest.approx(0.7 + (0.4 + 0.3 - 0.1) * 1j)
    assert noted(grid, "Raised max_mw.*: P41") and noted(grid, "both ways.*: E41")
    assert_flows_of_runpp(flexible, grid)


@pytest.mark.parametrize(("p_mw", "soc_percent", "held_mw"), [(-1, 11, 0.04 * 0.92 * 12), (2, 99, -0.04 / 0.92 * 12)])
def test_a_set_point_is_cut_back_to_what_the_energy_holds_for_a_step(flexible, p_mw, soc_percent, held_mw):
    flexible.storage[["p_mw", "soc_percent"]] = float(p_mw), float(soc_percent)
    grid = import_grid(flexible).grid
    assert grid.storage.setpoint_mw == pytest.approx([held_mw])
    assert noted(grid, "cut back.*: E11")


@pytest.mark.parametrize(
    ("table", "column", "value", "cause"),
    [
        ("sgen", "sn_mva", -4.0, "must not be negative"),
        ("sgen", "max_p_mw", -4.0, "must not be negative"),
        ("storage", "max_e_mwh", -4.0, "must not be negative"),
        ("storage", "soc_percent", 120.0, "within 0..100"),
        ("storage", "soc_percent", 5.0, "less than min_e_mwh"),
        ("storage", "min_e_mwh", 5.0, "above max_e_mwh"),
        ("storage", "min_p_mw", 3.0, "above max_p_mw"),
        ("storage", "efficiency_percent", 101.0, "at most 100"),
    ],
)
def test_a_bad_row_is_refused_with_its_file_and_cause(flexible, write, table, column, value, cause):
    flexible[table][column] = value
    path = write("a.json", pp.to_json(flexible))
    with pytest.raises(InputError, match=rf"a\.json: {table}\[0\]\.{column}: .*{cause}.*found {value}"):
        import_grid(path)


def test_an_element_may_have_the_name_of_a_section(flexible, write):
    write("a.operating.toml", '[storage]\nstorage = { bus = "B41", max_mwh = 6 }')
    assert "storage" in import_grid(write("a.json", pp.to_json(flexible))).grid.storage.names


def test_operating_data_change_fields_add_elements_and_round_trip(flexible, write):
    path = write("a.json", pp.to_json(flexible))
    text = """double_busbars = ["B11", "B40"]
    plants = { W12 = { available_mw = 3 }, Roof-1 = { bus = "B11", kind = "solar", max_mw = 2 } }
    storage = { E11 = { efficiency = 0.8, energy_mwh = 0.41 }, E41 = { bus = "B41", max_mwh = 6 } }
    generators = { G40 = { inertia_mws = 9, turbine_lag_s = 5 } }"""
    write("a.operating.toml", text)
    grid = import_grid(path).grid
    assert (grid.plants.max_mw.tolist(), grid.plants.available_mw.tolist()) == ([4, 2], [3, 0])
    assert (grid.plants.kind, grid.plants.bus[1]) == (("wind", "solar"), grid.buses.index["B10"])
    assert (grid.storage.efficiency.tolist(), grid.storage.max_discharge_mw.tolist()) == ([0.8, 0.92], [1, 3])
    assert grid.buses.names[-2:] == ("B10#2", "B40#2")
    units = grid.generators
    assert (units.governor_lag_s[0], units.turbine_lead_s[0], units.turbine_lag_s[0]) == (0.5, 1.5, 5)
    assert noted(grid, "missing lags.*: G40")
    assert not len(import_grid(path, classic=True).grid.plants)

    write("a.operating.toml", written := to_toml(operating_data_of(grid)))
    again = import_grid(path).grid
    assert to_toml(operating_data_of(again)) == written
    assert not noted(again, "Derived|cut back")
    for table in ("buses", "plants", "storage", "generators"):
        for field, column in asdict(getattr(grid, table)).items():
            same = column if isinstance(column, tuple) else pytest.approx(column, nan_ok=True)
            assert getattr(getattr(again, table), field) == same


@pytest.fixture
def windy(write):
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 110, index=[1, 5])
    pp.create_line(net, 1, 5, 10, "149-AL1/24-ST1A 110.0")
    pp.create_ext_grid(net, 1, max_p_mw=200)
    pp.create_gen(net, 5, 20, max_p_mw=50)
    pp.create_load(net, 5, 90)
    pp.create_sgen(net, 5, 30, max_p_mw=80, type="WP")
    return write("a.json", pp.to_json(net))


BAD_DATA = {
    "plants.W5.max_mw = -1": r"plants\.W5\.max_mw: .*greater than.*found -1",
    "plants.W5.available_mw = 81": "W5: available_mw 81 is above max_mw 80",
    "plants.W5.kind = 'tidal'": r"plants\.W5\.kind: .*'wind', 'solar' or 'other'",
    "plants.W55.max_mw = 9": "plants: unknown name 'W55'; did you mean 'W5'.*needs bus and max_mw",
    "plants.W5.bus = 'B6'": "plants: W5: unknown bus 'B6'",
    "double_busbars = ['B5']\nplants.W5.bus = 'B5#2'": "plants: W5: B5#2 is a second busbar.*write B5",
    "plants.g1 = { bus = 'B5', max_mw = 9 }": "plants: g1: the name clashes with that of G1",
    "plants.C20 = { bus = 'B5', max_mw = 9 }": "plants: C20: the name clashes with that of a shunt",
    "plants.'my farm' = { bus = 'B5', max_mw = 9 }": "plants: 'my farm' is no name for an action",
    "storage.W5 = { bus = 'B5', max_mwh = 9 }": "storage: W5: the name clashes with that of W5",
    "storage.E5 = { bus = 'B5', max_mwh = 9, energy_mwh = 10 }": "E5: energy_mwh 10 is above max_mwh 9",
    "storage.E5 = { bus = 'B5', max_mwh = 9, energy_mwh = 1, min_mwh = 2 }": "E5: min_mwh 2 is above energy_mwh 1",
    "storage.E5 = { bus = 'B5', max_mwh = 9, efficiency = 92 }": r"storage\.E5\.efficiency: .*found 92",
    "storage.E5 = { bus = 'B5', max_mwh = 9, energy_mwh = 0, setpoint_mw = 1 }": "E5: setpoint_mw 1 is outside -4.5..0",
    "double_busbars = ['B5', 'B1', 'B5']": "double_busbars: B5 is listed twice",
    "double_busbars = ['B7']": "double_busbars: unknown bus 'B7'",
    "generators.G1 = { turbine_lead_s = 3, turbine_lag_s = 2 }": "G1: turbine_lead_s 3 is above turbine_lag_s 2",
}


@pytest.mark.parametrize("text", BAD_DATA)
def test_bad_operating_data_are_refused_with_their_file_and_cause(windy, write, text):
    write("a.operating.toml", text)
    with pytest.raises(InputError, match=rf"a\.operating\.toml: {BAD_DATA[text]}"):
        import_grid(windy)


def test_units_without_inertia_beside_one_that_has_it_get_a_note(windy, write):
    write("a.operating.toml", "generators.G1.inertia_mws = 900")
    assert noted(import_grid(windy).grid, "count as having none: G5")


def test_an_inertia_constant_given_as_energy_gets_a_note(windy, write):
    write("a.operating.toml", "generators.G1.inertia_mws = 5\ngenerators.G5.inertia_mws = 900")
    assert noted(import_grid(windy).grid, "gives an H below 0.5 s: G1")


def test_a_solar_plant_saved_at_night_is_a_plant_and_a_statcom_is_none(windy):
    net = pp.from_json(str(windy))
    pp.create_sgens(net, [5, 5], 0.0, [0, 4], sn_mva=9, type=["PV", "STATCOM"])
    grid = import_grid(net).grid
    assert (grid.plants.names, grid.plants.max_mw.tolist()) == (("W5", "PV5"), [80, 9])
    assert grid.buses.fixed_injection_mva.tolist() == pytest.approx([0, 4j])


def test_operating_data_scale_the_loads_and_stop_a_unit_except_under_classic(station, write):
    path = write("a.json", pp.to_json(station))
    write("a.operating.toml", "load_scale = 0.5\ngenerators.G40.closed = false")
    assert_flows_of_runpp(station, import_grid(path, classic=True).grid)
    write("a.operating.toml", to_toml(operating_data_of(import_grid(path).grid)))
    grid = import_grid(path).grid
    station.load["scaling"], station.gen["in_service"] = 0.45, False
    assert_flows_of_runpp(station, grid)
    assert (grid.net.load.p_mw.sum(), grid.net.gen.in_service.tolist()) == (pytest.approx(4.725), [False, True])
    write("a.operating.toml", "generators = { G40.closed = false, G70.closed = false }")
    with pytest.raises(InputError, match="none is closed"):
        import_grid(path)


def test_storage_with_any_of_its_values_missing_can_hold_its_set_point_for_a_step(station):
    rng, count = np.random.default_rng(0), 300
    pp.create_storages(station, [12] * count, rng.uniform(-1, 1, count), 1.0)
    for column, high in {"sn_mva": 1, "max_p_mw": 1, "min_p_mw": -1, "max_e_mwh": 0.2, "soc_percent": 100}.items():
        station.storage[column] = high * rng.random(count) * rng.choice([np.nan, 0, 1, 1], count)
    storage = import_grid(station).grid.storage
    p_mw = storage.setpoint_mw
    after_mwh = storage.energy_mwh - np.where(p_mw > 0, p_mw / storage.efficiency, p_mw * storage.efficiency) / 12
    assert ((-storage.max_charge_mw <= p_mw) & (p_mw <= storage.max_discharge_mw)).all()
    assert ((after_mwh > -1e-12) & (after_mwh < storage.max_mwh + 1e-12)).all()
    cut = p_mw != -station.storage.p_mw.to_numpy()
    assert 30 < cut.sum() < 270
    assert np.minimum(after_mwh, storage.max_mwh - after_mwh)[cut] == pytest.approx(0, abs=1e-12)
