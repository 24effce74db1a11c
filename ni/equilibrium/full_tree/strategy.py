"""A strategy for both seats of one round, with its exact value and exploitability, and its file."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from bluffbox_common import formats, storage
from bluffbox_common.errors import InputError
from bluffbox_common.pytree_base import PyTree
from ni.equilibrium.full_tree import size, tree
from ni.equilibrium.full_tree.tree import Moves
from ni.game import notation
from ni.game.rules import Rules


@dataclasses.dataclass(frozen=True, eq=False)
class Strategy(PyTree):
    """The policies of both players in one round: the opener, who bids first, and the other.

    Payoffs are 1 for a win and -1 for a loss. The opener has `rules.dice[0]` dice.

    Attributes:
        rules: The rules of the round.
        policies: Each seat's action probabilities. Use `probabilities` to look them up.
    """

    rules: Rules
    policies: tuple[Moves, ...] = dataclasses.field(repr=False)

    @functools.cached_property
    def value(self) -> float:
        """The opener's expected payoff when both seats play this strategy."""
        return self._payoff(0, best_response=False)

    @functools.cached_property
    def best_responses(self) -> tuple[float, float]:
        """The payoffs of a best response to this strategy, as opener and as second player."""
        return self._payoff(0, best_response=True), self._payoff(1, best_response=True)

    @property
    def exploitability(self) -> float:
        """NashConv / 2: the payoff of a best response, averaged over the two seats."""
        return sum(self.best_responses) / 2

    def probabilities(
        self, hand: str | Iterable[int], bids: Iterable[str] = ()
    ) -> dict[notation.Move, float]:
        """Returns the probability of each legal move for the player with `hand`, after `bids`."""
        rules = self.rules
        history = [notation.to_action(bid, rules) for bid in bids]
        if history != sorted(set(history)) or any(action >= rules.num_bids for action in history):
            raise InputError(
                "each bid must be higher than the one before it, and none may be a call"
            )
        player = len(history) % 2
        counts = notation.to_counts(notation.parse_hand(hand, rules), rules)
        if counts.sum() != rules.dice[player]:
            raise InputError(
                f"the hand has {counts.sum()} dice, but the player to move has {rules.dice[player]}"
            )
        row = int(np.all(tree.hands(rules, player)[0] == counts, 1).argmax())
        return {
            notation.to_move(a, rules): float(p) for a, p in self._chances(row, history).items()
        }

    def write(self, file: BinaryIO) -> None:
        """Writes the strategy to an open binary file, for `load_strategy`."""
        arrays = {
            f"{name}{player}": values.astype(np.float32)
            for player, policy in enumerate(self.policies)
            for name, values in policy._asdict().items()
        }
        header = storage.header_of(formats.STRATEGY, {"rules": dataclasses.asdict(self.rules)})
        np.savez_compressed(file, allow_pickle=False, header=header, **arrays)

    def __eq__(self, other: object) -> bool:
        """Compares in float32, the precision of the file."""
        if not isinstance(other, Strategy) or self.rules != other.rules or not other.policies:
            return False
        mine, theirs = (itertools.chain(*strategy.policies) for strategy in (self, other))
        return all(
            np.array_equal(a.astype("f4"), b.astype("f4"))
            for a, b in zip(mine, theirs, strict=True)
        )

    def __hash__(self) -> int:
        return hash(self.rules)

    def _chances(self, hand: int, history: Sequence[int]) -> dict[int, float]:
        """Returns each legal action's probability for hand number `hand`, after a bid `history`."""
        rules, player, node = self.rules, len(history) % 2, sum(1 << bid for bid in history) >> 1
        policy, allowed = self.policies[player], tree.legal(rules, player)
        higher_bids = range(history[-1] + 1 if history else 0, rules.num_bids)
        children = {bid: node + 2**bid // 2 for bid in higher_bids}
        chances = {b: policy.raises[hand, at] for b, at in children.items() if allowed.raises[at]}
        if history:
            chances |= dict(enumerate(policy.calls[:, hand, node], rules.liar_action))
        return chances

    def _payoff(self, player: int, best_response: bool) -> float:
        policy = None if best_response else self.policies[player]
        opponent = self.policies[1 - player]
        node_reach, raise_reach = tree.reach(np, self.rules, 1 - player, opponent)
        root, _, _ = tree.values(
            np, self.rules, player, policy, raise_reach, node_reach * opponent.calls
        )
        return float(root @ tree.hands(self.rules, player)[1])


def from_weights(rules: Rules, weights: Iterable[Moves]) -> Strategy:
    """Returns the strategy that plays each player's moves in proportion to their weights."""
    in_float64 = [Moves(*(np.asarray(part, np.float64) for part in moves)) for moves in weights]
    return Strategy(
        rules, tuple(tree.normalise(np, rules, *pair) for pair in enumerate(in_float64))
    )


def read(archive: storage.Archive) -> Strategy:
    with archive.reading():
        rules = size.one_round(Rules(**archive.header["rules"]))
    return from_weights(rules, [_read_policy(archive, rules, player) for player in (0, 1)])


def _read_policy(archive: storage.Archive, rules: Rules, player: int) -> Moves:
    shapes = tree.shapes(rules, player)._asdict().items()
    moves = Moves(*(archive.array(f"{name}{player}", shape, np.float32) for name, shape in shapes))
    with archive.reading():
        if not all(np.all((part >= 0) & (part <= 1)) for part in moves):
            raise InputError("it holds numbers that are not probabilities")
    return moves
