"""The runner: it plays an agent through a suite."""
