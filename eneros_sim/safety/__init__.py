"""Actions, decisions, the checks and the gateway."""

# An action is known by being defined, and the parser must know every shipped one in any process.
from eneros_sim.safety import busbars, day_actions  # noqa: F401
