"""The players of Dots and Boxes, and games between them."""
