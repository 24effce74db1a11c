"""Rounds between two players at any size, solved on a tree that grows, with exact guarantees.

Each seat is solved apart. One player, the hero, keeps an explicit tree of the bids, and calls liar
everywhere off it. The other, the villain, may make any move. That tree is then the whole game, so
the villain's best response on it is exact, and is what the hero is sure of.
"""
