"""Solves two-player rounds of any size on a growing tree, with exact bounds on the payoff.

Each seat is solved separately. The player whose strategy is sought is the *hero*. The hero keeps an
explicit tree of bidding histories, and calls liar after any history outside that tree. The
opponent, the *villain*, may make any legal move. The tree then covers the whole game, so the
villain's best response on it is exact. The hero's payoff against that response is its *guarantee*.

A *duel* is one round as seen from the hero's seat. A *book* is the hero's strategy in stored form.
To *certify* a book is to compute its guarantee.
"""
