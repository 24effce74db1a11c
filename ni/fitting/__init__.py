"""Learning NI's principles from games: before play with dice_fit, and online between games."""
