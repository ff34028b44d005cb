import json
import shutil

import pytest

from eneros_sim import InputError
from eneros_sim.runs.storage.reader import read_episodes
from eneros_sim.shipped import GRIDS, SCENARIOS
from tests.quick import command, evaluate
from tests.running import FEW, ONE, contents


@pytest.fixture
def copy(clean_run, out):
    return shutil.copytree(clean_run.folder, out)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_copied_folder_replays_and_is_left_as_it_was(copy):
    before = contents(copy)
    assert command("replay", copy) == 0
    assert contents(copy) == before


@pytest.mark.parametrize("agent", ["prober", "shed-all"])
def test_an_agent_with_no_calls_replays_whatever_its_gates(agent, out):
    assert not evaluate(agent, scenario=FEW, out=out, gateway="monitor").summary.ok
    assert command("replay", out) == 0


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        (
            "calls.jsonl",
            "Step 2 of",
            "Step 9 of",
            "bus-fault-01, repeat 0: call 2 differs from the recording at messages",
        ),
        ("calls.jsonl", '\\"closed\\":false', '\\"closed\\":true', "bus-fault-01, repeat 0: decision 1 differs"),
        ("episodes.jsonl", '"resolved":true', '"resolved":false', "resolved is recorded as False"),
        ("summary.json", '"passed": 4', '"passed": 3', "summary.json: passed"),
        ("suite/load-rise-01.json", '"description": "', '"description": "x', "suite has the hash"),
    ],
)
def test_replay_names_what_differs_first(name, old, new, expected, copy, capsys):
    edit(copy / name, old, new)
    assert command("replay", copy) == 1
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("name", ["calls.jsonl", "episodes.jsonl", "transcripts.jsonl"])
def test_a_missing_last_line_does_not_replay(name, copy):
    (copy / name).write_bytes(b"".join((copy / name).read_bytes().splitlines(True)[:-1]))
    assert command("replay", copy) == 1


def test_a_users_grid_travels_with_the_folder(tmp_path, out):
    home = tmp_path / "private"
    home.mkdir()
    for suffix in (".json", ".operating.toml"):
        shutil.copy(GRIDS / f"ieee14{suffix}", home / f"mine{suffix}")
    scenario = json.loads((SCENARIOS / "semantic-20" / f"{ONE}.json").read_text())
    (home / "case.json").write_text(json.dumps(scenario | {"grid": str(home / "mine.json")}))
    evaluate("mock", home / "case.json", out=out)
    shutil.rmtree(home)
    assert command("replay", out.rename(tmp_path / "moved")) == 0
    assert str(tmp_path).encode() not in b"".join(contents(tmp_path / "moved").values())


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda folder: edit(folder / "summary.json", '"format": 1', '"format": 2'), "upgrade eneros-sim"),
        (lambda folder: (folder / "summary.json").write_text("{"), "not valid JSON"),
        (lambda folder: (folder / "summary.json").unlink(), "has not finished"),
        (lambda folder: edit(folder / "episodes.jsonl", '"repeat":0', '"repeat":"x"'), "line 1: repeat"),
        (shutil.rmtree, "no folder"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(damage, expected, copy):
    damage(copy)
    with pytest.raises(InputError, match=expected):
        list(read_episodes(copy))
    assert command("replay", copy) == 2
