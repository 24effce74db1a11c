"""What both games and the commands share, and which knows the rules of neither."""

VERSION = "0.3.0"  # A seed repeats within one version.
