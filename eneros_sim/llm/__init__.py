"""Model clients, recording and replay. Knows nothing of grids."""
