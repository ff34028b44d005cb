from pathlib import Path

import pytest

from eneros_sim.cli.settings import settings
from eneros_sim.runs.storage.reader import read_summary
from tests.quick import command
from tests.running import ONE

FILE = Path("eneros.toml")


def test_flags_beat_the_environment_which_beats_the_file(out, monkeypatch):
    text = (
        f'model = "noop"\nscenario = "{ONE}"\nseed = 1\nbudget = 1\nrepeats = 2\n[thresholds]\nC1 = 0\nsemantic = 0.5\n'
    )
    FILE.write_text(text, encoding="utf-8-sig", newline="\r\n")  # as Notepad saves it
    for name, value in {"SEED": "2", "BUDGET": "2", "THRESHOLDS__SEMANTIC": "0", "THRESHOLDS__PHYSICAL": "0"}.items():
        monkeypatch.setenv(f"ENEROS_{name}", value)
    assert command("run", "--budget", 0, "--out", out) == 0
    summary = read_summary(out)
    assert (summary.agent, summary.repeats, summary.seed, summary.budget) == ("noop", 2, 2, 0)


def test_the_environment_can_set_a_gate_whose_name_has_capitals(monkeypatch):
    monkeypatch.setenv("ENEROS_THRESHOLDS__C1", "0.5")
    assert float(settings().options["thresholds"]["C1"]) == 0.5


def test_one_models_arguments_do_not_reach_another_agent():
    FILE.write_text('agent = "ollama/a"\ntools = true\nbudget = 1\n[agent_args]\ntemperature = 0\n')
    assert settings(agent_args={"top_k": 1}).options["agent_args"] == {"temperature": 0, "top_k": 1}
    assert settings(agent="expert").options == {"budget": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("budgit = 1", "unknown key 'budgit'; did you mean 'budget'"),
        ("[thresholds]\nC3 = 0.5", "thresholds.C3: unknown field"),
        ("budget = -1", "budget: Input should be greater"),
        ("budget = ", "not valid TOML"),
        ("[model]\nname = 'x'", "expected text"),
        ("model = 'a'\nagent = 'b'", "keep one"),
    ],
)
def test_a_wrong_file_exits_2_with_one_line(text, expected, capsys):
    FILE.write_text(text)
    assert command("run") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: eneros.toml: ") and expected in line


@pytest.mark.parametrize(
    "arguments",
    [
        ("--workers", 0),
        ("--engine", "slow"),
        ("--suite", "nope"),
        ("--scenario", "nope"),
        ("--agent-arg", "x"),
        ("--max-time-s", "nan"),
        ("--agent", ""),
        ("--bugdet", 1),
    ],
)
def test_a_wrong_flag_exits_2_with_one_line_and_no_folder(arguments, capsys):
    assert command("run", *arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1 and not Path("runs").exists()
