"""The work of the Liar's Dice commands. For example, `train.py` runs `dice_train`."""
