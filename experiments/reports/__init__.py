"""The commands that show the runs of others."""
