"""Exact answers: perfect play, and how a player compares with it."""
