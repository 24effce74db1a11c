"""Plays batches of Liar's Dice games between agents."""
