"""Liar's Dice in slow, plain Python, written from the rules and sharing no code with `ni`.

A bid is (quantity, face), a hand is a tuple of faces, and faces count from 1.
"""

import itertools
import math


def wild(rules):
    return {"ones": 1, "highest": rules.faces, "none": None}[rules.wild]


def above(rules, new, old):
    if rules.order == "face_first":
        return new[1] > old[1] or (new[1] == old[1] and new[0] > old[0])
    is_plain = rules.order == "plain" or not rules.wild_bids
    if is_plain or (new[1] == wild(rules)) == (old[1] == wild(rules)):
        return new > old
    if old[1] == wild(rules):
        return not above(rules, old, new)
    return 2 * new[0] > old[0] if rules.order == "wild_below" else 2 * new[0] >= old[0]


def all_bids(rules):
    bids = list(itertools.product(range(1, sum(rules.dice) + 1), range(1, rules.faces + 1)))
    return sorted(bids, key=lambda bid: sum(above(rules, bid, other) for other in bids))


def moves(rules):
    """Lists the moves in the order of the actions."""
    return [*all_bids(rules), "liar", "exact"]


def count(rules, faces, face, palifico=False):
    return sum(shown == face or (shown == wild(rules) and not palifico) for shown in faces)


def legal(rules, dice, bid, palifico=False, player=0, opened_wild=False):
    bids = itertools.product(range(1, sum(dice) + 1), range(1, rules.faces + 1))
    if bid is None:
        return [b for b in bids if rules.wild_opening or palifico or b[1] != wild(rules)]
    raises = [b for b in bids if above(rules, b, bid)]
    if palifico and not (rules.palifico_switch and dice[player] == 1):
        raises = [b for b in raises if b[1] == bid[1]]
    if not (rules.wild_bids or palifico or opened_wild):
        raises = [b for b in raises if b[1] != wild(rules)]
    whole = rules.exact == "calza" and rules.calza_after_loss and dice[player] == rules.dice[player]
    return [*raises, "liar", *["exact"] * (rules.exact != "none" and not palifico and not whole)]


def turns_wilds_off(rules, opening):
    return not rules.wild_bids and opening[1] == wild(rules)


def wilds_ended(rules, bids):
    if rules.wild_ends:
        return any(face == wild(rules) for _, face in bids)
    return bool(bids) and turns_wilds_off(rules, bids[0])


def is_right(rules, hands, bid, call, palifico=False):
    shown = count(rules, itertools.chain(*hands), bid[1], palifico)
    return shown < bid[0] if call == "liar" else shown == bid[0]


def dice_after(rules, dice, caller, bidder, call, right):
    dice = list(dice)
    if rules.drops == "winner":
        dice[caller if right else bidder] -= 1
    elif not right:
        dice[caller] -= 1
    elif call == "liar":
        dice[bidder] -= 1
    elif rules.exact == "calza":
        dice[caller] = min(dice[caller] + 1, rules.dice[caller])
    else:
        dice = [n if seat == caller else max(n - 1, 0) for seat, n in enumerate(dice)]
    return dice


def first_with_dice(dice, seat):
    while not dice[seat % len(dice)]:
        seat += 1
    return seat % len(dice)


def rolls(rules, dice):
    return list(itertools.product(range(1, rules.faces + 1), repeat=dice))


def phi(z):
    return math.erfc(-z / math.sqrt(2)) / 2


class Game:
    def __init__(self, rules, opener):
        self.rules, self.dice = rules, list(rules.dice)
        self.player = self.opener = opener
        self.bid = self.bidder = self.winner = None
        self.opened_wild = False
        self.palifico, self.had_one = False, {seat for seat, n in enumerate(self.dice) if n == 1}

    def legal(self):
        return legal(self.rules, self.dice, self.bid, self.palifico, self.player, self.opened_wild)

    def play(self, move, hands):
        rules, caller, bidder = self.rules, self.player, self.bidder
        if move not in ("liar", "exact"):
            if self.bid is None:
                self.opened_wild = turns_wilds_off(rules, move)
            self.opened_wild |= rules.wild_ends and move[1] == wild(rules)
            self.bid, self.bidder = move, self.player
            self.player = first_with_dice(self.dice, self.player + 1)
            return
        right = is_right(rules, hands, self.bid, move, self.palifico or self.opened_wild)
        winner, loser = (caller, bidder) if right else (bidder, caller)
        self.dice = dice_after(rules, self.dice, caller, bidder, move, right)
        left = [seat for seat, n in enumerate(self.dice) if n]
        if rules.one_round or (rules.drops == "winner" and 0 in self.dice):
            self.winner = winner
        elif len(left) == 1:
            self.winner = left[0]
        if rules.opener == "rotate":
            opener = self.opener + 1
        elif move == "exact":
            opener = caller
        else:
            opener = {"loser": loser, "winner": winner, "caller": caller}[rules.opener]
        self.player = self.opener = first_with_dice(self.dice, opener)
        ones = {seat for seat, n in enumerate(self.dice) if n == 1}
        self.palifico = rules.palifico and len(left) > 2 and bool(ones - self.had_one)
        self.had_one |= ones
        self.bid = self.bidder = None
