"""Output for people: the terminal, plots and statistics."""
