"""All that surrounds a run: flags, devices, folders, checkpoints, statistics and output."""
