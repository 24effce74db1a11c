"""Exact answers for two players and one round: equilibria, and best responses to any agent."""
