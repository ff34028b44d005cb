"""The trading role."""
