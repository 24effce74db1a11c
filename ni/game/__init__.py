"""The rules, and the game as arrays and as text."""
