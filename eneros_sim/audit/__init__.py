"""The audit log's HMAC chain, and the referee that solves a run's states again."""
