import dataclasses
import re

import gymnasium
import numpy as np
import pandapower
import pandapower.networks
import pytest

from eneros_sim import InputError, load_grid
from eneros_sim.analysis.cascade import settle
from eneros_sim.analysis.screen import PRESENT_ONLY, Screener
from eneros_sim.analysis.screeners import screener_for
from eneros_sim.grid.io.sources import shipped_grids
from eneros_sim.physics.state import State
from eneros_sim.report.diagram import as_text, save_diagram
from eneros_sim.report.layout import CHAR_PX, ROW_PX, layout_of
from eneros_sim.report.styles import style_of
from eneros_sim.scenario.events import BusFault, LineTrip
from tests.safety.bench import settled


def after(screener, *events):
    state = State.initial(screener.grid)
    for event in events:
        event.apply(screener.grid, state)
    return settle(screener, state)[0]


@pytest.mark.parametrize("places", ["given", "missing", "all on one spot"])
@pytest.mark.parametrize("name", shipped_grids())
def test_every_element_has_a_label_on_the_page_and_none_hides_another(name, places):
    grid = load_grid(name)
    xy = {"given": grid.bus_xy, "missing": None, "all on one spot": np.zeros((len(grid.buses), 2))}[places]
    layout = layout_of(dataclasses.replace(grid, bus_xy=xy))
    tables = grid.buses, grid.generators, grid.plants, grid.storage, grid.loads, grid.branches
    tagged = {label.element for label in layout.labels if label.part == "terminal"}
    assert len(layout.labels) - len(tagged) == sum(map(len, tables))
    ends = grid.terminal_bus[: 2 * len(grid.branches)]
    assert tagged >= set(np.flatnonzero(np.isin(ends, grid.double_busbars)).tolist())
    centres = np.array([(label.x, label.y) for label in layout.labels])
    half = np.array([(label.chars * CHAR_PX, ROW_PX) for label in layout.labels]) / 2
    assert (centres - half > 0).all() and (centres + half < (layout.width, layout.height)).all()
    overlapping = (np.abs(centres[:, None] - centres) < half[:, None] + half - 1e-6).all(axis=2)
    assert overlapping.sum() == len(centres)  # each with itself alone


def test_the_text_shows_pandapowers_voltages():
    net = pandapower.networks.case14()
    pandapower.runpp(net, numba=False)
    own = load_grid(net, classic=True)
    text = as_text(own, Screener(own).screen(State.initial(own), outages=PRESENT_ONLY))
    shown = {int(bus): float(vm_pu) for bus, vm_pu in re.findall(r"B(\d+) +(\d\.\d{3})", text)}
    assert shown == pytest.approx(net.res_bus.vm_pu.to_dict(), abs=5e-4)


def test_a_fault_its_open_switches_and_the_dead_area_each_have_a_word(screener):
    text = as_text(screener.grid, after(screener, BusFault(bus="B12"), LineTrip(line="L4-5")))
    assert re.search(r"B12 FAULT", text) and re.search(r"D12 +off", text)
    assert (text.count("FAULT"), text.count("open")) == (2, 2)


def test_a_split_shows_each_row_under_its_busbar_and_each_line_tagged_with_its_own():
    flex = screener_for("ieee14-flex", "fast")
    grid, split = flex.grid, {"B6": ("L6-13", "G6")}
    screen = settled(flex, on_second_busbar=split, caps_mw={"W3": 28}, storage_mw={"E14": -12})
    style, labels = style_of(grid, screen), layout_of(grid).labels
    names = [text.split()[0] for text in style.texts if text]
    assert names[names.index("B6") :][:4] == ["B6", "D6", "B6#2", "G6"]
    tags = {
        grid.terminal_names[label.element]: text
        for label, text in zip(labels, style.texts, strict=True)
        if label.part == "terminal" and text
    }
    assert tags == {"L6-11": "1", "L6-12": "1", "L6-13": "2", "T5-6": "1"}
    text = as_text(grid, screen)
    assert re.search(r"W3 +28.0/40.0", text) and re.search(r"E14 +-12.0 50%", text)
    assert (text.count("spare"), text.count("dead")) == (4, 0)


def test_an_arrow_points_the_way_that_power_flows(screener):
    grid, layout = screener.grid, layout_of(screener.grid)
    pens = style_of(grid, after(screener)).pens
    line = grid.branches.index["L1-2"]
    [arrow] = [s.points for s, pen in zip(layout.shapes, pens, strict=True) if pen == "arrow" and s.element == line]
    tip, tail = arrow[0], arrow[1:3].mean(axis=0)
    assert (tip - tail) @ (layout.centres[1] - layout.centres[0]) > 0  # away from the largest unit


def test_a_state_with_no_solution_says_so_and_shows_no_figures(screener):
    state = State.initial(screener.grid)
    state.set_demand(10 * state.demand_mw)
    text = as_text(screener.grid, screener.screen(state))
    assert "no solution" in text and "%" not in text and "0.000" not in text


def test_a_large_grid_without_places_is_drawn_to_a_file(tmp_path):
    grid = dataclasses.replace(load_grid(pandapower.networks.case1354pegase(), classic=True), bus_xy=None)
    screen = Screener(grid).screen(State.initial(grid), outages=PRESENT_ONLY)
    save_diagram(grid, screen, tmp_path / "grid.svg")
    assert (tmp_path / "grid.svg").read_text().count("<path") > len(grid.buses) + len(grid.branches)


@pytest.mark.parametrize(("name", "message"), [("grid.docx", "must end in"), ("nowhere/grid.png", "cannot write")])
def test_a_file_that_cannot_be_written_is_named(screener, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        save_diagram(screener.grid, after(screener), tmp_path / name)


def test_an_environment_renders_frames_of_one_size_that_follow_its_state():
    env = gymnasium.make("EnerOS/Switching-v0", render_mode="rgb_array")
    first, second = (env.reset(seed=seed) and env.render() for seed in (0, 1))
    assert first.shape == second.shape and first.shape[2] == 3 and (first != second).any()
