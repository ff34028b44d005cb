"""The runner, the run folder, the audit chain, the referee and the generator."""
