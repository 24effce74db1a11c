"""The table with people: games against agents, and advice."""
