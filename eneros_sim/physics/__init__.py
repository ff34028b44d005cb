"""What the compiled core works on: a grid's state, its limits and its wiring."""
