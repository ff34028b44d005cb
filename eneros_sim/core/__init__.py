"""The compiled phases of a step. Each works on a batch of environments, and deals in numbers only."""
