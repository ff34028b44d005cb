"""The language-model agent, the baselines and agent specs."""
