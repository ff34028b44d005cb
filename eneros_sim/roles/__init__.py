"""One unit for each role."""
