"""Chooses where the sparse tree is expanded, and where it is pruned."""

import dataclasses
import functools
import math

import numpy as np

from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.duel import HERO, VILLAIN, Duel, legal_raises, turns_wilds_off
from ni.equilibrium.sparse_tree.tree import FREE, LOW_OPENING, ROOT, SparseTree
from ni.game.engine import NO_BID
from ni.game.ladder import ladder
from ni.inference.odds import die_chance

# The hero never makes a bid whose prior probability of being true is above a cutoff. Each pair is
# one *cutoff level*, with a cutoff for each seat. A higher level allows more safe bids, so it
# converges more slowly but loses less payoff in the end.
SAFE_BID_CUTOFFS = (0.8, 0.65), (0.92, 0.8), (np.inf, np.inf)
MIN_BIDS_FOR_CUTOFF = 36  # With fewer possible bids than this, no bid is excluded.
# The hero may bid only this many of the lowest legal quantities of each face.
QUANTITIES_PER_FACE, OPENING_QUANTITIES_PER_FACE = 2, 4
# A raise is added only if it has a probability of at least MIN_PLAUSIBLE_CHANCE of being true, for
# more than a fraction MIN_PLAUSIBLE_REACH of the hero's reach.
MIN_PLAUSIBLE_CHANCE, MIN_PLAUSIBLE_REACH = 0.004, 0.001
# A raise is pruned if it is at least GRACE_ITERATIONS iterations old, its frequency is below
# PRUNE_FREQUENCY, and its score is below PRUNE_SCORE.
PRUNE_FREQUENCY, GRACE_ITERATIONS = 1e-5, 100
PRUNE_SCORE = 1e-3
REEXPANSION_FACTOR = 0.3  # The factor on the score of a node that has been expanded before.
AVERAGE_POWER = 3  # Iteration t has the weight t to this power in the average strategy.


@dataclasses.dataclass(frozen=True)
class TreeGrower:
    """Expands and prunes one duel's tree. Its masks are [2, B + 1, B], like `legal_raises`."""

    duel: Duel
    cutoff_level: int = 0  # an index into SAFE_BID_CUTOFFS

    @functools.cached_property
    def low(self) -> np.ndarray:
        """A mask [B] of the bids that are so likely to be true that the hero never makes them.

        If the villain opens with any of them, the hero answers from one shared node.
        """
        rules = self.duel.rules
        if rules.num_bids < MIN_BIDS_FOR_CUTOFF or rules.effective.order == "face_first":
            return np.zeros(rules.num_bids, bool)
        likely = _binomial_tail(ladder(rules).quantity, sum(rules.dice), die_chance(rules)[0])
        seat = self.duel.seat
        # Safe bids are useful to a hero who holds most of the dice.
        holds_most_dice = rules.dice[seat] >= 2 * rules.dice[1 - seat]
        likely = likely > SAFE_BID_CUTOFFS[max(self.cutoff_level, holds_most_dice)][seat]
        # The shared node needs a legal raise, and its openings must agree on whether wilds count.
        answerable = ladder(rules).quantity <= sum(rules.dice) // 2
        return likely & answerable & ~turns_wilds_off(rules) & legal_raises(rules)[0, NO_BID]

    def first_tree(self) -> SparseTree:
        """Returns the first tree, which has the openings and the villain's replies."""
        duel, root = self.duel, np.array([ROOT])
        tree, prior = trees.empty(duel), duel.hands(HERO)[1][None]
        if duel.seat == 0:
            return self._with_first_bids(tree, root, prior, standing=NO_BID)
        (openings,) = np.nonzero(self._lowest(legal_raises(duel.rules)[0, NO_BID] & ~self.low, 1))
        tree, _ = trees.add(duel, tree, VILLAIN, root.repeat(len(openings)), openings, 0)
        if not self.low.any():
            return tree
        tree, shared = trees.add(duel, tree, VILLAIN, root, np.array([LOW_OPENING]), 0)
        return self._with_first_bids(tree, shared, prior, np.flatnonzero(self.low)[-1])

    def expand(self, tree: SparseTree, num_moves: int, iteration: int) -> SparseTree:
        """Expands the villain's highest-scoring raises, adding about `num_moves` moves."""
        duel, rules, records = self.duel, self.duel.rules, tree[VILLAIN].records
        is_raise = (records["action"] >= 0) & (records["action"] < rules.num_bids)
        is_ready = is_raise & (records["parent"] != FREE) & (records["born"] <= iteration)
        scores = records["score"] * is_ready
        scores *= np.where(records["reply"] < 0, 1, REEXPANSION_FACTOR)
        records["score"] /= 2
        (scored,) = np.nonzero(scores > 0)
        faced = scored[np.argsort(-scores[scored], stable=True)][: max(num_moves, 0) // 4]
        bid_records = records[faced]
        candidates = self._candidate_raises[
            bid_records["wilds_off"].astype(int), bid_records["action"]
        ]
        candidates &= self._plausible_bids(self._reach(tree, bid_records["parent"]), bid_records)
        candidates = np.hstack([candidates, self._calls(HERO, faced)])
        row, present = trees.children(tree[HERO].records, faced)
        candidates[row, tree[HERO].records["action"][present]] = False
        useful = np.delete(candidates, rules.liar_action, 1).any(1)
        added = useful * (candidates[:, : rules.num_bids].sum(1) * (2 + rules.faces) + 2)
        affordable = np.cumsum(added) - added < num_moves
        records["born"][faced[affordable]] = iteration + max(GRACE_ITERATIONS, iteration // 2)
        faced, bid_records, candidates = (
            x[useful & affordable] for x in (faced, bid_records, candidates)
        )

        # Where a leaf gets replies, the next quantity of its face becomes the leaf.
        bids = ladder(rules)
        quantity, face = bids.quantity[bid_records["action"]], bids.face[bid_records["action"]]
        has_next = (bid_records["reply"] < 0) & (quantity < sum(rules.dice))
        higher = bids.action[quantity[has_next], face[has_next]]
        tree, _ = trees.add(duel, tree, VILLAIN, bid_records["parent"][has_next], higher, iteration)
        return self._with_moves(tree, faced, candidates, iteration)

    def prune(self, tree: SparseTree, iteration: int) -> None:
        """Removes the raises that the hero's average strategy hardly ever makes."""
        records, _, averages = tree[HERO]
        is_raise = (records["parent"] != FREE) & (records["action"] < self.duel.rules.num_bids)
        shared = np.flatnonzero(tree[VILLAIN].records["action"] == LOW_OPENING)
        is_first = np.isin(records["parent"], [ROOT, *shared])  # `expand` cannot add these again.
        prunable = is_raise & ~is_first & (records["born"] <= iteration - GRACE_ITERATIONS)
        lifetime_weight = total_weight(iteration) - total_weight(records["born"])
        prunable &= records["score"] < PRUNE_SCORE
        records["score"] *= 0.8
        trees.remove(
            tree, np.flatnonzero(prunable & (averages.sum(1) < PRUNE_FREQUENCY * lifetime_weight))
        )

    def _with_first_bids(
        self, tree: SparseTree, parent: np.ndarray, prior: np.ndarray, standing: int
    ) -> SparseTree:
        """Adds the hero's first node, at which it must bid and cannot call."""
        legal = legal_raises(self.duel.rules)[0, standing] & ~self.low
        candidates = self._lowest(legal, OPENING_QUANTITIES_PER_FACE)
        plausible = candidates & self._plausible_bids(prior, np.zeros(1, trees.MOVE_DTYPE))[0]
        candidates = plausible if plausible.any() else candidates
        return self._with_moves(tree, parent, np.append(candidates, [False, False])[None], 0)

    def _with_moves(
        self, tree: SparseTree, parents: np.ndarray, actions: np.ndarray, iteration: int
    ) -> SparseTree:
        """Adds the hero's `actions` [N, A] after each parent, and the villain's node after each."""
        rows, action = np.nonzero(actions)
        tree, indices = trees.add(self.duel, tree, HERO, parents[rows], action, iteration)
        raised = indices[action < self.duel.rules.num_bids]
        records = tree[HERO].records[raised]
        leaves = self._leaves[records["wilds_off"].astype(int), records["action"]]
        rows, action = np.nonzero(np.hstack([leaves, self._calls(VILLAIN, raised)]))
        return trees.add(self.duel, tree, VILLAIN, raised[rows], action, iteration)[0]

    def _calls(self, player: int, nodes: np.ndarray) -> np.ndarray:
        return np.tile([True, self.duel.may_call_exact(player)], (len(nodes), 1))

    def _reach(self, tree: SparseTree, parents: np.ndarray) -> np.ndarray:
        """Returns the hero's unnormalised average reach [N, H] after each move in `parents`."""
        prior = self.duel.hands(HERO)[1]
        reach = np.tile(prior, (len(parents), 1))
        reach[parents != ROOT] = tree[HERO].averages[parents[parents != ROOT], : len(prior)]
        return reach

    def _plausible_bids(self, reach: np.ndarray, records: np.ndarray) -> np.ndarray:
        """Returns a mask [N, B] of the bids that are plausible for enough of the hero's hands."""
        face, wilds_off = ladder(self.duel.rules).face, records["wilds_off"].astype(int)
        by_count = self.duel.reach_by_count(reach, wilds_off)[:, face]
        backed = records["backed"][:, None] >> face & 1
        mask = self._is_plausible[wilds_off[:, None], backed, np.arange(len(face))]
        return np.sum(by_count * mask, 2) > MIN_PLAUSIBLE_REACH * reach.sum(1, keepdims=True)

    @functools.cached_property
    def _is_plausible(self) -> np.ndarray:
        """Whether a bid is plausible [2, backed, B, C], given the hero's count of matching dice.

        `backed` says whether the villain has bid that face. If so, the villain is assumed to hold
        one die of it.
        """
        rules, backed = self.duel.rules, np.arange(2)[:, None, None]
        needed = ladder(rules).quantity[:, None] - self.duel.possible_counts - backed
        unseen = rules.dice[self.duel.seat_of(VILLAIN)] - backed
        return (
            _binomial_tail(needed, unseen, die_chance(rules)[:, None, :, None])
            >= MIN_PLAUSIBLE_CHANCE
        )

    @functools.cached_property
    def _candidate_raises(self) -> np.ndarray:
        return self._lowest(legal_raises(self.duel.rules) & ~self.low, QUANTITIES_PER_FACE)

    @functools.cached_property
    def _leaves(self) -> np.ndarray:
        return self._lowest(legal_raises(self.duel.rules), 1)

    def _lowest(self, bids: np.ndarray, count: int) -> np.ndarray:
        """Keeps the `count` lowest bids of each face in the mask `bids` [..., B]."""
        table = ladder(self.duel.rules)
        rank = np.cumsum(bids[..., table.action], -2)[..., table.quantity - 1, table.face]
        return bids & (rank <= count)


def total_weight(iterations: np.ndarray | int) -> np.ndarray:
    """Returns the approximate total weight of the first `iterations` in the average strategy."""
    return (np.asarray(iterations) + 0.5) ** (AVERAGE_POWER + 1) / (AVERAGE_POWER + 1)


@np.vectorize
def _binomial_tail(needed: int, dice: int, chance: float) -> float:
    counts = range(max(needed, 0), dice + 1)
    return float(sum(math.comb(dice, n) * chance**n * (1 - chance) ** (dice - n) for n in counts))
