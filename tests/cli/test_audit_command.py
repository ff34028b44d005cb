from contextlib import closing

import pytest
import typer
from typer.testing import CliRunner

from eneros_sim.audit.log import AuditLog
from eneros_sim.cli.audit import audit
from eneros_sim.errors import InputError

KEY = "a key of sixteen characters or more"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("ENEROS_AUDIT_KEY", KEY)
    (tmp_path / "summary.json").write_text("{}")
    with closing(AuditLog(tmp_path, KEY.encode())) as log:
        log.append([{"step": 0}, {"step": 1}])
        log.seal()
    return tmp_path


def invoke(folder):
    app = typer.Typer()
    app.command()(audit)
    return CliRunner().invoke(app, [str(folder)], catch_exceptions=False)


def test_an_intact_run_exits_0(run):
    result = invoke(run)
    assert result.exit_code == 0
    assert "2 records" in result.output


def test_damage_exits_1_and_file_names_stay_text(run):
    (run / "summary.json").write_text("[]")
    (run / "new\n\x1b[2JIntact").write_text("")
    result = invoke(run)
    assert result.exit_code == 1
    assert [line.split(": ")[:2] for line in result.output.splitlines()] == [
        [r"'new\n\x1b[2JIntact'", "file added"],
        ["summary.json", "file edited"],
    ]


def test_verifying_never_makes_a_key(run, monkeypatch):
    monkeypatch.delenv("ENEROS_AUDIT_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(run / "config"))
    with pytest.raises(InputError, match="no audit key"):
        invoke(run)
    assert not (run / "config").exists()
