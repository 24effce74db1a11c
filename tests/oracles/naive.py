"""NI's built-in principles and its rollouts, in slow, plain Python over ordered rolls.

It takes only the principles' numbers from the product. A belief is {roll: chance}.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from tests.oracles import dice as oracle


class Odds(NamedTuple):
    true: float
    false: float
    exact: float


def moments(counts, chances):
    mean = np.dot(chances, counts)
    return np.array([mean, np.dot(chances, (np.array(counts) - mean) ** 2)])


def normal(needed, mean, variance):
    low, high = ((needed + half - mean) / math.sqrt(max(variance, 1e-6)) for half in (-0.5, 0.5))
    return Odds(oracle.phi(-low), oracle.phi(low), oracle.phi(-low) - oracle.phi(-high))


def normalised(weights):
    total = sum(weights.values())
    return {case: weight / total for case, weight in weights.items()}


class Round:
    """A round that is not palifico, as the public sees it after `bids`: (player, bid) pairs."""

    def __init__(self, rules, dice, bids):
        self.rules, self.dice, self.bids = rules, dice, bids
        self.ladder, self.standing = oracle.all_bids(rules), bids[-1][1] if bids else None
        self.public = [normalised(dict.fromkeys(oracle.rolls(rules, n), 1)) for n in dice]
        if bids:
            before = Round(rules, dice, bids[:-1])
            self.public = list(before.public)
            self.public[bids[-1][0]] = before.read_bid(before.public, *bids[-1])

    def held(self, roll, bid):
        return oracle.count(self.rules, roll, bid[1])

    def die_chance(self, bid):
        return self.held(range(1, self.rules.faces + 1), bid) / self.rules.faces

    def fair(self, roll, bid):
        n, p, needed = (
            sum(self.dice) - len(roll),
            self.die_chance(bid),
            bid[0] - self.held(roll, bid),
        )
        each = {k: math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)}
        true, false = (sum(c for k, c in each.items() if (k >= needed) == t) for t in (True, False))
        return Odds(true, false, each.get(needed, 0))

    def called(self, bid):
        n, p = sum(self.dice), self.die_chance(bid)
        return oracle.phi((bid[0] - 0.5 - n * p) / math.sqrt(n * p * (1 - p)))

    def zi_weight(self, roll, move):
        if isinstance(move, str):
            odds = self.fair(roll, self.standing)
            return math.exp(-(odds.true if move == "liar" else 1 - odds.exact) / 0.07)
        return math.exp(-self.fair(roll, move).false * self.called(move) / 0.07)

    def read_bid(self, beliefs, player, bid):
        """Returns what EI believes of `player` once it has made `bid` here."""
        moves, before = oracle.legal(self.rules, self.dice, self.standing), beliefs[player]
        joint = {
            roll: chance * self.zi_weight(roll, bid) / sum(self.zi_weight(roll, m) for m in moves)
            for roll, chance in before.items()
        }
        return {roll: 0.85 * p + 0.15 * before[roll] for roll, p in normalised(joint).items()}

    def policy(self, principle, player, beliefs, bidder=None):
        """Returns chances(roll, standing bid). With a `bidder`, the player reacts to its bids."""
        others = [seat for seat in range(len(self.dice)) if seat != player]

        @functools.cache
        def unseen(bid, told=None):
            total = 0
            for seat in others:
                belief = (
                    self.read_bid(beliefs, seat, told) if told and seat == bidder else beliefs[seat]
                )
                total += moments([self.held(roll, bid) for roll in belief], list(belief.values()))
            return total

        @functools.cache
        def weights(roll, bid):
            needed, below = bid[0] - self.held(roll, bid), (max(bid[0] - 1, 1), bid[1])
            backers = {seat for seat, made in self.bids if made[1] == bid[1] and seat != player}
            return KINDS[type(principle).__name__](
                principle,
                fair=self.fair(roll, bid),
                read=normal(needed, *unseen(bid)),
                faced=normal(needed, *unseen(bid, bid if bidder is not None else None)),
                followed=normal(needed, *unseen(bid, below if bidder is not None else None)),
                called=self.called(bid),
                held=self.held(roll, bid),
                over=bid[0] - sum(self.dice) * self.die_chance(bid),
                spare=(sum(self.dice) - len(roll)) * self.die_chance(bid) - needed,
                backers=len(backers),
                backers_faced=len(backers | {bidder} - {None}),
            )

        @functools.cache
        def chances(roll, standing):
            found, legal = {}, oracle.legal(self.rules, self.dice, standing)
            for move in (move for move in legal if not isinstance(move, str)):
                w = weights(roll, move)
                if standing is None:
                    found[move] = w["bid"] * w.get("low_start", 1) ** move[0]
                else:
                    skipped = self.ladder.index(move) - self.ladder.index(standing) - 1
                    found[move] = w["bid"] * w["step"] ** skipped
                    if move[1] == standing[1]:
                        found[move] += w["follow"] * w["step"] ** (move[0] - standing[0] - 1)
            if standing is not None:
                w = weights(roll, standing)
                found = found if w["compares"] else normalised(found)
                found |= {call: w[call] for call in ("liar", "exact") if call in legal}
            return normalised(found)

        return chances


def bounded_exp(x):
    return math.exp(min(max(x, -40), 60))


def weigher(p, fair, read, faced, followed, called, **_):
    def weight(loss, bias=0):
        return bounded_exp(
            bias + (0.25 - loss) / p.temperature - p.fussiness * math.log(loss + 1e-7)
        )

    read, faced, followed = (read, faced, followed) if p.reads else [fair] * 3
    bid = weight(read.false * called)
    return {
        "bid": bid,
        "follow": max(weight(followed.false * called) - bid, 0),
        "liar": weight(faced.true, p.eagerness),
        "exact": weight(1 - faced.exact, p.eagerness),
        "step": p.step,
        "compares": True,
    }


def habit(p, fair, read, faced, held, over, **_):
    read, faced = (read, faced) if p.reads else (fair, fair)
    bid = math.exp(p.honesty * held - p.aim * abs(over + 0.5))
    bid *= (read.true + 1e-3) ** p.caution * (read.false + 1e-3) ** p.boldness
    bid = bounded_exp(math.log(bid))
    doubt = (faced.false + 1e-3) / (faced.true + 1e-3) * p.threshold / (1 - p.threshold)
    return {
        "bid": bid,
        "follow": p.loyalty * bid,
        "liar": doubt**p.firmness,
        "exact": 0.1 * fair.exact**2,
        "step": p.step,
        "low_start": p.step,
        "compares": False,
    }


def reckoner(p, spare, backers, backers_faced, **_):
    faced = spare + p.credit * backers_faced
    bid = bounded_exp(p.sharpness * (spare + p.credit * backers))
    doubt = -p.sharpness * (faced + p.patience)
    return {
        "bid": bid,
        "follow": max(bounded_exp(p.sharpness * faced) - bid, 0),
        "liar": bounded_exp(min(3 * doubt, 0) if p.escapes else doubt),
        "exact": 0,
        "step": 0.9,
        "compares": p.escapes,
    }


KINDS = {"Weigher": weigher, "Habit": habit, "Reckoner": reckoner}


def values(rules, dice, hand, bids, family, own_principle, floor, react):
    """Returns seat 0's expected share of the dice after each move. Every seat has dice."""
    now, seats = Round(rules, dice, bids), range(len(dice))
    joint = {
        s: {(k, roll): 1 for k in family for roll in oracle.rolls(rules, dice[s])} for s in seats
    }
    for turn, (player, bid) in enumerate(bids):
        then = Round(rules, dice, bids[:turn])
        policies = {k: then.policy(k, player, then.public) for k in family}
        uniform = 1 / len(oracle.legal(rules, dice, then.standing))
        for k, roll in joint[player]:
            joint[player][k, roll] *= (1 - floor) * policies[k](roll, then.standing)[
                bid
            ] + floor * uniform
    joint = {seat: normalised(cases) for seat, cases in joint.items()}
    posterior = [
        {roll: sum(joint[s][k, roll] for k in family) for roll in now.public[s]} for s in seats
    ]

    @functools.cache
    def policy(seat, principle):
        bidder = (seat - 1) % len(dice) if react else None
        return now.policy(principle, seat, now.public if seat else posterior, bidder)

    found = dict.fromkeys(oracle.legal(rules, dice, now.standing), 0)
    for cases in itertools.product(*(joint[seat].items() for seat in seats[1:])):
        players = [(own_principle, hand), *(case for case, _ in cases)]

        @functools.cache
        def after(seat, move, bid, players=tuple(players)):
            if isinstance(move, str):
                right = oracle.is_right(rules, [roll for _, roll in players], bid, move)
                left = oracle.dice_after(rules, dice, seat, (seat - 1) % len(dice), move, right)
                return left[0] / sum(left)
            seat = (seat + 1) % len(dice)
            replies = policy(seat, players[seat][0])(players[seat][1], move)
            return sum(
                p * after(seat, m, move if isinstance(m, str) else None) for m, p in replies.items()
            )

        for move in found:
            found[move] += math.prod(p for _, p in cases) * after(0, move, now.standing)
    return found
