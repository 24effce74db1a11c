"""What the Liar's Dice commands do."""
