import io
import shutil
from pathlib import Path

import pytest

from eneros_sim.runs.storage.access import lock
from tests.quick import command, evaluate
from tests.running import ONE, contents

RUNS = Path("runs")


@pytest.fixture
def ours(clean_run):
    return shutil.copytree(clean_run.folder, RUNS / "ours")


def test_clean_removes_only_what_a_run_wrote(ours, clean_run):
    for name, extra in (("noted", "notes.md"), ("added", "suite/mine.json")):
        (shutil.copytree(ours, RUNS / name) / extra).write_text("mine")
    (RUNS / "tensorboard").mkdir()
    for name in ("run.json", "audit.jsonl", "summary.json"):
        (RUNS / "tensorboard" / name).write_text('{"format": 1}')
    (RUNS / "link").symlink_to(shutil.copytree(ours, Path("kept").absolute()))
    expected = {name: content for name, content in contents(Path()).items() if not name.startswith("runs/ours")}
    assert command("clean", "--yes") == 0
    assert contents(Path()) == expected and not ours.exists()


@pytest.mark.parametrize(("typed", "flags", "code"), [("", [], 1), ("n\n", [], 1), ("y\n", ["--dry-run", "--yes"], 0)])
def test_clean_removes_nothing_without_a_yes(typed, flags, code, ours, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    before = contents(ours)
    assert command("clean", *flags) == code
    assert contents(ours) == before and str(ours) in capsys.readouterr().out


def test_clean_marks_a_run_that_could_be_resumed(ours, capsys):
    evaluate("mock", scenario=ONE, out=RUNS / "limited", max_time_s=1e-9)
    log = shutil.copytree(ours, RUNS / "killed") / "audit.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(True)[:-1]))
    assert command("clean", "--dry-run") == 0
    assert capsys.readouterr().out.splitlines() == [
        "Would remove runs/killed (unfinished; it could be resumed)",
        "Would remove runs/limited (unfinished; it could be resumed)",
        "Would remove runs/ours",
    ]


def test_clean_keeps_a_folder_in_use(ours, monkeypatch):
    with lock(ours):
        assert command("clean", "--yes", ours) == 1 and (ours / "summary.json").exists()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert command("clean", ours) == 0 and not ours.exists()


def test_clean_removes_a_model_only_by_name(serve):
    server = serve(models=["small", "qwen2.5:7b-instruct"])
    assert command("clean", "--yes", "--include-models", "--agent", "ollama") == 2
    Path("eneros.toml").write_text('model = "ollama/small"')
    assert command("clean", "--yes") == command("clean", "--include-models", "--dry-run") == 0
    assert len(server.models) == 2
    assert command("clean", "--yes", "--include-models") == 0
    assert server.models == ["qwen2.5:7b-instruct"]


@pytest.mark.parametrize(
    ("models", "code", "expected"),
    [
        (["qwen2.5:14b", "qwen2.5:7b-instruct"], 0, "ollama/qwen2.5:7b-instruct is ready"),
        (["qwen2.5:14b"], 0, "ollama/qwen2.5:14b is ready"),
        (["other"], 3, "ollama pull qwen2.5:7b-instruct"),
    ],
)
def test_doctor_finds_the_default_model_with_no_chat_call(models, code, expected, serve, capsys):
    server = serve(models=models)
    assert command("doctor") == code
    said = capsys.readouterr().out
    assert expected in said and said.count("ok  ") == 5 - bool(code) and not server.chats


def test_doctor_reports_a_wrong_key_without_showing_it(serve, capsys):
    serve(key="the-right-key", sent_key="the-wrong-key")
    assert command("doctor", "--agent", "openai/stand-in") == 3
    said = capsys.readouterr().out
    assert "check OPENAI_API_KEY" in said and "the-wrong-key" not in said
