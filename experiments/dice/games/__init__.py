"""Games between agents, in batches."""
