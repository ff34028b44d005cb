"""The maintenance role."""
