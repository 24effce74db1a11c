"""A policy network that plays under any rules and table size, with its critic and its agents."""
