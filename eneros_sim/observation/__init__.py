"""What an agent is shown: the situation and its prompt."""
