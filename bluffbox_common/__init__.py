"""Code that both games and the commands share. It does not depend on either game's rules."""

VERSION = "0.3.0"  # A seed gives the same results only within one version.
