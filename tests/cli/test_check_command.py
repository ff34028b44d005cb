import json
import shutil
import tomllib

import pytest
import typer
from typer.testing import CliRunner

from eneros_sim import shipped
from eneros_sim.cli.check import check
from tests.running import command


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_json_holds_every_bus_and_outage():
    result = json.loads(run("ieee30", "--json"))
    assert (result["secure"], len(result["buses"]), len(result["contingencies"])) == (True, 30, 47)
    assert result["buses"]["B1"] == {"vm_pu": pytest.approx(1.045)}
    assert (
        result["contingencies"]["L25-26"].items() >= {"outcome": "solved", "secure": False, "lost_load_mw": 3.5}.items()
    )


def test_an_insecure_grid_is_an_answer_that_names_what_is_wrong():
    text = run("ieee14", "--load-scale", 1.3)
    assert "frequency at B1" in text
    assert text.endswith("Not secure.\n")


def test_without_contingencies_nothing_is_said_of_n_1():
    assert json.loads(run("ieee14", "--no-contingencies", "--json"))["contingencies"] == {}
    assert "N-1" not in run("ieee14", "--no-contingencies")


def test_a_file_s_name_stays_text(tmp_path):
    path = shutil.copy(shipped.GRIDS / "ieee14.json", tmp_path / "[red]a\x1b[2J:smile:.json")
    assert run(path, "--classic").startswith(r"[red]a\x1b[2J:smile: (fast engine, classic)")


def test_operating_data_are_printed_as_the_file_that_would_give_them():
    printed, kept = tomllib.loads(run("ieee14", "--operating-data")), shipped.GRIDS / "ieee14.operating.toml"
    assert all(unit.pop("closed") for unit in printed["generators"].values())
    for section in ("ties", "frequency", "branches", "generators"):
        assert printed[section] == tomllib.loads(kept.read_text())[section]


def test_the_plot_shows_the_state_that_was_checked(tmp_path):
    path = tmp_path / "grid.svg"
    result = json.loads(run("ieee14", "--load-scale", 1.3, "--no-contingencies", "--json", "--plot", path))
    assert f"{result['buses']['B14']['vm_pu']:.3f}" in path.read_text(encoding="utf-8")


def test_the_plot_replaces_a_file_only_on_request(tmp_path):
    (path := tmp_path / "grid.png").write_bytes(b"mine")
    assert (command("check", "ieee14", "--plot", path), path.read_bytes()) == (2, b"mine")
    assert command("check", "ieee14", "--plot", path, "--overwrite") == 0
    assert path.read_bytes().startswith(b"\x89PNG")
