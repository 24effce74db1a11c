"""The infrastructure of a run: its folder, checkpoints, logs, devices and compilation."""
