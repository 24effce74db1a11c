"""Principles: NI's models of how a player moves."""
