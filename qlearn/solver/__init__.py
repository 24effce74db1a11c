"""Exact solvers for Dots and Boxes, and the comparison of a player with perfect play."""
