"""The wheel, the sdist and a git install each run the main job outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHIPPED_DATA = ("agents/", "grids/", "scenarios/")


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tracked():
    return run("git", "ls-files", cwd=ROOT).splitlines()


@pytest.fixture(scope="module")
def sources(tmp_path_factory, tracked):
    """What each kind of install is made from. The wheel is built from the sdist, as installers do."""
    repository = tmp_path_factory.mktemp("repository")
    for name in tracked:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "test")):
        run("git", *step, cwd=repository)
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", built, cwd=repository)
    return {
        "wheel": next(built.glob("*.whl")),
        "sdist": next(built.glob("*.tar.gz")),
        "git": f"git+{repository.as_uri()}",
    }


def test_the_wheel_holds_every_tracked_source_and_data_file_under_one_name(sources, tracked):
    held = {name for name in zipfile.ZipFile(sources["wheel"]).namelist() if ".dist-info/" not in name}
    wanted = {name for name in tracked if name.startswith("eneros_sim/")}
    wanted |= {f"eneros_sim/_data/{name}" for name in tracked if name.startswith(SHIPPED_DATA)}
    assert held == wanted


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_an_install_runs_the_main_job(kind, sources, tmp_path):
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", cwd=tmp_path).strip())
    # It borrows our dependencies. A plain path entry does not bring the editable checkout with it.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ("--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile")
    run(python, "-m", "pip", "install", *options, sources[kind], cwd=tmp_path)

    added = {path.name for path in packages.iterdir() if path.suffix not in (".pth", ".dist-info")}
    assert added == {"eneros_sim"}
    assert run(python, "-c", "import eneros_sim; print(eneros_sim.__file__)", cwd=tmp_path).startswith(str(packages))
    run(tmp_path / "env" / "bin" / "eneros-sim", "run", "--out", "result", cwd=tmp_path)
    summary = json.loads((tmp_path / "result" / "summary.json").read_text())
    assert summary["episodes"] == 20
    assert summary["passed"] >= 16
