"""The two AC power-flow engines, behind one interface."""
