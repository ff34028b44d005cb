import json
import shutil

import pytest

from eneros_sim import LlmAgent, evaluate
from eneros_sim.roles.mock import answer_by_the_experts_rules
from eneros_sim.runs.storage.reader import read_episodes, read_summary, read_transcripts
from eneros_sim.scenario.suites import load_suite

SCENARIOS = ("breaker-failure-01", "load-rise-01", "load-forecast-01")
MARKUP = '=1+1 </script><img src="x" onerror="document.title=1"><b>bold</b> [link](x) \x1b[31m'


def model_that_cannot_switch(prompt):
    """It does the expert's work, except that it answers a fault with markup."""
    if "SwitchToggle" not in prompt:
        return answer_by_the_experts_rules(prompt)
    switch = {"type": "SwitchToggle", "switch": "<i>L1-2</i>", "closed": True}
    return json.dumps({"rationale": MARKUP, "actions": [switch]})


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "run"
    evaluate(lambda: LlmAgent(model_that_cannot_switch), out=folder, scenario=SCENARIOS, budget=1)
    return folder


@pytest.fixture
def run_copy(run_folder, tmp_path):
    return shutil.copytree(run_folder, tmp_path / "run")


@pytest.fixture(scope="session")
def stored(run_folder):
    """The summary, episodes, transcripts and suite."""
    records = list(read_episodes(run_folder)), list(read_transcripts(run_folder))
    return read_summary(run_folder), *records, load_suite(run_folder / "suite")
