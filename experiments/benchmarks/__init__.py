"""The parts of `benchmark`: our workloads, those of other implementations, and the timer."""
