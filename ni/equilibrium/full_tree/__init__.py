"""Solves one small round between two players by CFR on its full tree, and evaluates strategies."""
