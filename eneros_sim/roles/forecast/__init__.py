"""The forecast role."""
