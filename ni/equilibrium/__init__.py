"""Equilibria for two players: on a small round's full tree, and on sparse trees at any size."""
