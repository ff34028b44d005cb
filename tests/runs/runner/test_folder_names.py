"""Nothing lands in a run folder by accident, and no id clashes with a file in it."""

import json
import shutil
from pathlib import Path

import pytest

from eneros_sim import InputError
from eneros_sim.runs.open_run import FinalSteps
from eneros_sim.runs.storage.suite_copy import check_file_names
from eneros_sim.scenario.suites import load_suite
from eneros_sim.shipped import SCENARIOS
from tests.quick import command, evaluate
from tests.running import ONE, contents, intact


def suite_of(*ids):
    Path("mine").mkdir()
    scenario = json.loads((SCENARIOS / "semantic-20" / f"{ONE}.json").read_text())
    for number, name in enumerate(ids):
        Path("mine", f"{number}.json").write_text(json.dumps(scenario | {"id": name}))
    return "mine"


@pytest.mark.parametrize(
    "line",
    [
        "run --limit 1 --out run/inner",
        "run --limit 1 --out link/deep/inner",
        "mcp --limit 1 --out run/inner",
        "report run --out run/page.html",
        "report run --csv link/table.csv",
        "compare run run --out run/page.html",
        "generate --count 1 --out run/new",
        "check ieee14 --plot run/grid.png",
    ],
)
def test_no_command_writes_into_a_run(line, clean_run, out, capsys):
    before = contents(shutil.copytree(clean_run.folder, out))
    Path("link").symlink_to(out / "suite")
    assert command(*line.split()) == 2
    assert "would break its audit" in capsys.readouterr().err and contents(out) == before


def test_nor_does_a_run_that_is_started_from_within_one(clean_run, out, monkeypatch):
    monkeypatch.chdir(shutil.copytree(clean_run.folder, out))
    assert command("run", "--limit", 1) == 2 and intact(out)


def test_a_scenario_may_be_named_as_the_folders_own_files_are(out):
    run = evaluate("noop", suite_of("suite", "grids", "run"), out=out, final_steps=FinalSteps())
    assert [episode.scenario for episode in run.episodes] == ["suite", "grids", "run"]
    assert intact(out) and command("replay", out) == 0 and command("clean", "--yes", out) == 0 and not out.exists()


def test_an_id_that_cannot_name_a_file_is_refused_before_any_play(out):
    with pytest.raises(InputError, match=r"\.json: id: .*250 bytes"):
        evaluate("noop", suite_of("停" * 90), out=out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("ids", "platform", "cause"), [(["trip", "Trip"], "darwin", "case"), (["aux.1"], "win32", "device")]
)
def test_an_id_is_refused_only_on_a_system_whose_files_cannot_have_it(ids, platform, cause):
    suite = load_suite(suite_of(*ids))
    check_file_names(suite, "linux")
    with pytest.raises(InputError, match=rf"\.json: id: .*{cause}"):
        check_file_names(suite, platform)
