"""Putting players to play: by name, from a file, and in matches."""
