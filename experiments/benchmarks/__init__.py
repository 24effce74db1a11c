"""The parts of `benchmark`: our work, the peers', and how both are timed."""
