import os

import pytest

os.environ["ENEROS_AUDIT_KEY"] = "a key for the tests alone"


@pytest.fixture(scope="session")
def screener():
    from eneros_sim.analysis.screeners import screener_for

    return screener_for("ieee14", "fast")
