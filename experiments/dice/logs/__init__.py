"""Reads and checks logged games of Liar's Dice."""
