"""The board, and the game as arrays and as text."""
