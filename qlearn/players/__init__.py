"""The base classes of players and learners, and the fixed opponents."""
