"""The two real-time roles, dispatch and self-healing: one cost, expert and oracle, and different authority."""
