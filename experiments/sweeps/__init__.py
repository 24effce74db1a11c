"""The implementation of the `sweep` command."""
