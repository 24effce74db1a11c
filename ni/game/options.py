"""The choices and limits of the agents. It needs no JAX, so flags can be made from it."""

MAX_WIDTH = 1024
FAMILY_NAMES = "fitted", "wide", "soft", "sharp", "reader"
MAX_PRINCIPLES = 128  # in one fit
