"""Q-learning and tree search with a network, for boards that are too large for a table."""
