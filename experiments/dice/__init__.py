"""What the Liar's Dice commands share."""
