"""Declares settings, and reads them from a command line or a file. Nothing here imports JAX."""
