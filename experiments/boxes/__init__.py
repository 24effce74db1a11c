"""The implementation of the Dots and Boxes commands."""
