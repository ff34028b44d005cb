"""The fast engine: Newton's method on many cases at once, one to each lane of a vector register."""
