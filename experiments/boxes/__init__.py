"""What the Dots and Boxes commands share."""
