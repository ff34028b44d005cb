"""The two engines, islands, protection and N-1 findings."""
