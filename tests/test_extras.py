import pytest

from eneros_sim.errors import InputError
from eneros_sim.extras import require


def test_a_missing_module_is_named_with_the_command_that_installs_its_extra():
    with pytest.raises(InputError, match=r"no_such_module is not installed.*pip install '\.\[meaning\]'"):
        require("meaning", "json", "no_such_module")
