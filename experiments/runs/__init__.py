"""All that surrounds a run: its folder, checkpoints, logs, devices and compiler."""
