"""Exact methods for one round between two players: equilibria, and best responses to any agent."""
