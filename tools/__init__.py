"""The checks for a GPU. They are for a checkout, and are not part of the wheel."""
