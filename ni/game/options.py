"""Choices and limits for the agents' options. It imports no JAX, so the flags can import it."""

MAX_WIDTH = 1024
FAMILY_NAMES = "fitted", "wide", "soft", "sharp", "reader"
MAX_PRINCIPLES = 128  # in one fit
