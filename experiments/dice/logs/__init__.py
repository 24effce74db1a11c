"""Logged games of Liar's Dice, read back and checked."""
