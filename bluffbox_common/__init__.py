"""What both games and the commands need, and none of them owns. It knows no game."""
