import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "code",
    [
        "from eneros_sim.episode.role import role_named; role_named('trading')",
        "from eneros_sim.scenario.suites import load_suite, shipped_suites; [*map(load_suite, shipped_suites())]",
    ],
)
def test_the_shipped_roles_and_their_events_need_no_import(code):
    subprocess.run([sys.executable, "-c", code], check=True)
