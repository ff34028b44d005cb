"""The planning role."""
