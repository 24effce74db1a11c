"""The rules of Liar's Dice, the game engine, and the notation for moves and hands."""
