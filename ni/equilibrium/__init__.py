"""Nash equilibria for two players: on a small round's full tree, or on sparse trees at any size."""
