"""One scenario played step by step, and what an agent sees of it."""
