"""The generator says why a grid offers nothing, and does not search a large grid for long."""

from dataclasses import replace

import pytest

from eneros_sim.analysis.screeners import screener_for
from eneros_sim.errors import InputError
from eneros_sim.generation import generator as generate
from eneros_sim.runs.new_suite import Recipe, drawn_suite
from eneros_sim.scenario.series import load_series
from tests.grid.test_derive import CORRIDOR


@pytest.mark.parametrize(
    ("grid", "mix", "reason"),
    [("ieee33", "trading", "no infeed that takes the balance"), ("ieee33", "planning", "two or more units")],
)
def test_the_refusal_says_why_the_grid_offers_a_role_nothing(grid, mix, reason):
    with pytest.raises(InputError, match=f"gave only 0 of 1 .* mostly, .*{reason}"):
        drawn_suite(Recipe(grid, 1, 1, mix))


@pytest.mark.parametrize(("grid", "number", "searches"), [("ieee14", 1, 120), ("ieee118", 1, 10), ("ieee118", 2, 40)])
def test_a_family_with_no_cure_is_given_up_sooner_on_a_large_grid(monkeypatch, grid, number, searches):
    def incurable(*_):
        raise generate.Discard("the reference finds no cure that pays")

    monkeypatch.setattr(generate, "draw_scenario", lambda *_: None)
    monkeypatch.setattr(generate, "certified", incurable)
    generator = generate.Generator(screener_for(grid, "fast"), load_series("simbench"), seed=1)
    assert generator.one(*generate.families_of("standard")[0], number) is None
    assert generator.tally.discarded.total() == searches


def test_it_names_the_element_that_is_in_the_way(tmp_path):
    """The only way to the load of bus 3 is rated for less than that load, so every cure must shed some."""
    (tmp_path / "spur.m").write_text(CORRIDOR.replace("2 3 0 0.05 0 0", "2 3 0 0.05 0 3.5"))
    generator = generate.Generator(screener_for(str(tmp_path / "spur.m"), "fast"), load_series("simbench"), seed=1)
    role, family = next(pair for pair in generate.families_of("standard") if pair[1].name == "load-fall")
    assert generator.one(role, replace(family, most_draws=8), 1) is None
    assert generator.tally.given_up["load-fall"].obstacle.startswith("L2-3 is at")
    with pytest.raises(InputError, match=r"gave only 0 of 1 .* draws, as when L2-3 is at"):
        drawn_suite(Recipe(str(tmp_path / "spur.m"), 1, 1, "commitment"))
