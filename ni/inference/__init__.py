"""Probability calculations that several agents share.

The *ladder* is the list of all B bids in rising order, and the *standing bid* is the latest bid. A
hand's *matching dice* for a bid are those that count toward it, including wilds. A table [C, B] has
a row for each number of matching dice that a player might hold.
"""
