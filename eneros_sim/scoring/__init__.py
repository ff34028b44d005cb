"""Score, expectations, gates and statistics."""
