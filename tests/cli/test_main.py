import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running import ONE, command, lines

ROOT = Path(__file__).parents[2]
HEAVY = {"httpx", "jinja2", "matplotlib", "numba", "pandapower", "pandas", "scipy"}
# It has the first process wait for a second, so that a quick suite cannot be over before a worker has started.
NOTES_ITS_PROCESS = """
import os, time
from pathlib import Path
from new_role import FleetRole, register_role

class Watched(FleetRole):
    def expert(self, situation):
        Path(f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 120
        while len(list(Path().glob("*.pid"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        return super().expert(situation)

register_role(Watched())
"""


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_help_loads_no_heavy_library():
    timings = python("-X", "importtime", "-m", "eneros_sim", "run", "--help").stderr
    loaded = set(re.findall(r"\| +(\w+)$", timings, re.MULTILINE))
    assert "typer" in loaded and not loaded & HEAVY


def test_kernels_are_kept_in_the_users_cache_where_the_install_cannot_be_written(tmp_path):
    """A file in the place of `__pycache__` bars the way even for root, whom permissions do not stop."""
    shutil.copytree(ROOT / "eneros_sim", tmp_path / "eneros_sim", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "eneros_sim" / "physics" / "__pycache__").touch()
    (tmp_path / "eneros_sim" / "physics" / "added.py").write_text(
        "from eneros_sim.compiled import entry_point\ndouble = entry_point(lambda x: 2 * x)"
    )
    code = "from eneros_sim.physics.added import double; print(double(2), len(double.stats.cache_hits))"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    printed = [python("-c", code, cwd=tmp_path, env=os.environ | home).stdout for _ in range(2)]
    assert printed == ["4 0\n", "4 1\n"]


def test_run_names_its_page_and_its_failures(tmp_path, capsys):
    assert command("run", "--agent", "noop", "--scenario", ONE, "--out", tmp_path) == 1
    failures, page = (Path(line.partition(": ")[2]) for line in capsys.readouterr().out.splitlines()[-2:])
    assert (failures / f"{ONE}.0.md").is_file() and page.name == "report.html" and page.is_file()


def test_list_shows_the_roles_and_an_installed_agent(tmp_path, monkeypatch, capsys):
    (package := tmp_path / "theirs-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[eneros_sim.agents]\nsteady = theirs:Steady\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert command("list") == 0
    shown = capsys.readouterr().out
    assert re.search(r"steady +Installed: theirs:Steady", shown) and re.search(r"self_healing +SwitchToggle", shown)


def test_a_plugins_role_is_played_in_a_worker_and_replayed(tmp_path):
    for file in (ROOT / "examples").glob("new_role.*"):
        shutil.copy(file, tmp_path)
    (tmp_path / "watched.py").write_text(NOTES_ITS_PROCESS)
    two_cores = "import eneros_sim.runs.workers as w; w.cores = lambda: 2; from eneros_sim.cli.main import main; main()"
    for line in (
        "new_role generate --mix fleet --count 2 --seed 1 --out suite",
        "watched.py run --suite suite --workers 2 --out run",
        "new_role.py replay run",
    ):
        python("-c", two_cores, "--plugin", *line.split(), cwd=tmp_path)
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert [episode["resolved"] for episode in lines(tmp_path / "run")] == [True, True]


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [("broken.py", "def (", "SyntaxError"), ("my-role.py", "", "rename it"), ("absent.py", None, "there is no file")],
)
def test_a_wrong_plugin_is_bad_input(name, code, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", [*sys.path])
    if code is not None:
        (tmp_path / name).write_text(code)
    assert command("--plugin", tmp_path / name, "list") == 2
    assert expected in capsys.readouterr().err
