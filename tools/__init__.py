"""GPU checks for developers. They run from a checkout, and are not part of the wheel."""
