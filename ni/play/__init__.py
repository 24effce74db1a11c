"""Putting agents to play: by name, in tournaments, in a seat, and for advice."""
