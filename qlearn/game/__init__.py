"""The board, the rules as array functions, and the reading and display of positions."""
