"""Q-learning with a network, for boards too large for a table, and search on top of it."""
