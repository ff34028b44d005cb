"""An operator's rules of thumb, from the situation alone."""
