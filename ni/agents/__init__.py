"""The players of Liar's Dice."""
