"""What the Dots and Boxes commands do."""
