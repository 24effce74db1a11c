"""What a player is, and the fixed opponents."""
