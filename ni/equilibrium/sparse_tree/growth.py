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

# A floor excludes the safest bids. The hero never makes a bid whose prior probability of being true
# is above the floor's threshold. Each pair has a threshold for each seat. Each pair converges more
# slowly than the pair before it, but loses less payoff in the end.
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
AVERAGE_POWER = 3  # Iteration t has the weight t to this power in the average.


@dataclasses.dataclass(frozen=True)
class TreeGrower:
    """Expands and prunes one duel's tree. Its masks have shape [2, B + 1, B], like `raises`."""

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
        knows_much = rules.dice[seat] >= 2 * rules.dice[1 - seat]
        likely = likely > SAFE_BID_CUTOFFS[max(self.cutoff_level, knows_much)][seat]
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

    def expand(self, tree: SparseTree, moves: int, now: int) -> SparseTree:
        """Expands the villain's raises that have the highest scores, adding about `moves` moves."""
        duel, rules, records = self.duel, self.duel.rules, tree[VILLAIN].records
        is_raise = (records["action"] >= 0) & (records["action"] < rules.num_bids)
        is_ready = is_raise & (records["parent"] != FREE) & (records["born"] <= now)
        scores = records["score"] * is_ready
        scores *= np.where(records["reply"] < 0, 1, REEXPANSION_FACTOR)
        records["score"] /= 2
        (scored,) = np.nonzero(scores > 0)
        faced = scored[np.argsort(-scores[scored], stable=True)][: max(moves, 0) // 4]
        facts = records[faced]
        offered = self._candidate_raises[facts["wilds_off"].astype(int), facts["action"]]
        offered &= self._plausible_bids(self._reach(tree, facts["parent"]), facts)
        offered = np.hstack([offered, self._calls(HERO, faced)])
        row, present = trees.children(tree[HERO].records, faced)
        offered[row, tree[HERO].records["action"][present]] = False
        useful = np.delete(offered, rules.liar_action, 1).any(1)
        added = useful * (offered[:, : rules.num_bids].sum(1) * (2 + rules.faces) + 2)
        affordable = np.cumsum(added) - added < moves
        records["born"][faced[affordable]] = now + max(GRACE_ITERATIONS, now // 2)
        faced, facts, offered = (x[useful & affordable] for x in (faced, facts, offered))

        # Where a leaf gets replies, the next quantity of its face becomes the leaf.
        bids = ladder(rules)
        quantity, face = bids.quantity[facts["action"]], bids.face[facts["action"]]
        has_next = (facts["reply"] < 0) & (quantity < sum(rules.dice))
        higher = bids.action[quantity[has_next], face[has_next]]
        tree, _ = trees.add(duel, tree, VILLAIN, facts["parent"][has_next], higher, now)
        return self._with_moves(tree, faced, offered, now)

    def prune(self, tree: SparseTree, now: int) -> None:
        """Removes the raises that the hero's average hardly ever makes."""
        records, _, averages = tree[HERO]
        is_raise = (records["parent"] != FREE) & (records["action"] < self.duel.rules.num_bids)
        shared = np.flatnonzero(tree[VILLAIN].records["action"] == LOW_OPENING)
        is_first = np.isin(records["parent"], [ROOT, *shared])  # Nothing would offer these again.
        old = is_raise & ~is_first & (records["born"] <= now - GRACE_ITERATIONS)
        lifetime = total_weight(now) - total_weight(records["born"])
        old &= records["score"] < PRUNE_SCORE
        records["score"] *= 0.8
        trees.remove(tree, np.flatnonzero(old & (averages.sum(1) < PRUNE_FREQUENCY * lifetime)))

    def _with_first_bids(
        self, tree: SparseTree, parent: np.ndarray, prior: np.ndarray, standing: int
    ) -> SparseTree:
        """Adds the hero's first node, at which it must bid and cannot call."""
        legal = legal_raises(self.duel.rules)[0, standing] & ~self.low
        offered = self._lowest(legal, OPENING_QUANTITIES_PER_FACE)
        hopeful = offered & self._plausible_bids(prior, np.zeros(1, trees.MOVE_DTYPE))[0]
        offered = hopeful if hopeful.any() else offered
        return self._with_moves(tree, parent, np.append(offered, [False, False])[None], 0)

    def _with_moves(
        self, tree: SparseTree, parents: np.ndarray, actions: np.ndarray, now: int
    ) -> SparseTree:
        """Adds the hero's `actions` [N, A] after each parent, and the villain's node after each."""
        rows, action = np.nonzero(actions)
        tree, numbers = trees.add(self.duel, tree, HERO, parents[rows], action, now)
        raised = numbers[action < self.duel.rules.num_bids]
        facts = tree[HERO].records[raised]
        leaves = self._leaves[facts["wilds_off"].astype(int), facts["action"]]
        rows, action = np.nonzero(np.hstack([leaves, self._calls(VILLAIN, raised)]))
        return trees.add(self.duel, tree, VILLAIN, raised[rows], action, now)[0]

    def _calls(self, player: int, nodes: np.ndarray) -> np.ndarray:
        return np.tile([True, self.duel.may_call_exact(player)], (len(nodes), 1))

    def _reach(self, tree: SparseTree, parents: np.ndarray) -> np.ndarray:
        """Returns the hero's unnormalised average reach [N, H] after each move in `parents`."""
        prior = self.duel.hands(HERO)[1]
        reach = np.tile(prior, (len(parents), 1))
        reach[parents != ROOT] = tree[HERO].averages[parents[parents != ROOT], : len(prior)]
        return reach

    def _plausible_bids(self, reach: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """Returns a mask [N, B] of the bids that are plausible for enough of the hero's hands."""
        face, wilds_off = ladder(self.duel.rules).face, facts["wilds_off"].astype(int)
        by_count = self.duel.reach_by_count(reach, wilds_off)[:, face]
        backed = facts["backed"][:, None] >> face & 1
        has_hope = self._is_plausible[wilds_off[:, None], backed, np.arange(len(face))]
        return np.sum(by_count * has_hope, 2) > MIN_PLAUSIBLE_REACH * reach.sum(1, keepdims=True)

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
        steps = ladder(self.duel.rules)
        place = np.cumsum(bids[..., steps.action], -2)[..., steps.quantity - 1, steps.face]
        return bids & (place <= count)


def total_weight(iterations: np.ndarray | int) -> np.ndarray:
    """Returns the approximate total weight of the first `iterations` in the average strategy."""
    return (np.asarray(iterations) + 0.5) ** (AVERAGE_POWER + 1) / (AVERAGE_POWER + 1)


@np.vectorize
def _binomial_tail(needed: int, dice: int, chance: float) -> float:
    counts = range(max(needed, 0), dice + 1)
    return float(sum(math.comb(dice, n) * chance**n * (1 - chance) ** (dice - n) for n in counts))
