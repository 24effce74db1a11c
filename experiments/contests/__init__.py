"""Comparisons and leagues, for both games."""
