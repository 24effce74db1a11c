"""Principles: the ways in which NI imagines that a player might move."""
