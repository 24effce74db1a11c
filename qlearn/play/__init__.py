"""Using players: making them by name, saving and loading them, and playing and reviewing games."""
