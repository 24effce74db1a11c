"""A policy network for any table, and the actor-critic that trains it."""
