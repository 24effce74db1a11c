"""The work of the `compare` and `league` commands, for both games."""
