"""Actions, decisions, the checks and the gateway."""
