"""Learns NI's models of opponents from games: offline with `dice_fit`, and online between games."""
