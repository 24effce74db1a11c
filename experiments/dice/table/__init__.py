"""Code shared by `dice_play` and `dice_advise`, the commands in which a person takes part."""
