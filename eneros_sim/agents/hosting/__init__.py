"""A user's agent: loading it, its own process, and the files that it plays from."""
