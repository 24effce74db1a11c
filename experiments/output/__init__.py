"""Formats results for people: terminal text, plots, tables and confidence intervals."""
