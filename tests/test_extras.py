import tomllib
from pathlib import Path

import pytest

from eneros_sim.errors import InputError
from eneros_sim.extras import require


def test_a_missing_module_is_named_with_the_command_that_installs_its_extra():
    with pytest.raises(InputError, match=r"no_such_module is not installed.*pip install '\.\[meaning\]'"):
        require("meaning", "json", "no_such_module")


def test_all_that_a_user_installs_has_a_floor():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra not in ("bench", "test")]
    assert [name for names in (project["dependencies"], *extras) for name in names if ">=" not in name] == []
