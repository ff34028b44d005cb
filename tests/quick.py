"""`evaluate` and the command line without the referee and the reports, which have tests of their own."""

from functools import partial

import eneros_sim
from eneros_sim.runs.open_run import FinalSteps
from eneros_sim.scoring.summary import RefereeReport
from tests import running

STEPS = FinalSteps(referee=lambda *arguments: RefereeReport(), write_reports=lambda *arguments: None)

evaluate = partial(eneros_sim.evaluate, final_steps=STEPS)
command = partial(running.command, final_steps=STEPS)
