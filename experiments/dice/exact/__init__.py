"""Equilibria, and best responses to an agent."""
