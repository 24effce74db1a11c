"""The `Agent` interface, and the agents that do not learn: baselines, bots and equilibrium play."""
