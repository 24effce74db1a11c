"""NI beyond the method as described: whole policies as principles, and wilds that a bid ends."""
