"""Solves one seat of one round, by CFR+ on a tree that grows between iterations."""

import functools

import numpy as np

from ni.equilibrium.sparse_tree import book as books
from ni.equilibrium.sparse_tree import certificate
from ni.equilibrium.sparse_tree import tree as trees
from ni.equilibrium.sparse_tree.book import Book
from ni.equilibrium.sparse_tree.duel import HERO, VILLAIN, Duel
from ni.equilibrium.sparse_tree.growth import AVERAGE_POWER, TreeGrower
from ni.equilibrium.sparse_tree.tree import SparseTree

GROWTH_INTERVAL = 10  # iterations between two expansions of the tree
IDLE_UPDATE_INTERVAL = 5  # iterations between two updates of the idle moves


class SeatSolver:
    """Runs CFR+ for the hero of `duel`. The tree stops growing when it takes `max_bytes`."""

    def __init__(self, duel: Duel, max_bytes: float, cutoff_level: int = 0):
        self.duel, self.max_bytes, self.grower = duel, max_bytes, TreeGrower(duel, cutoff_level)

    def is_full(self, tree: SparseTree) -> bool:
        return trees.bytes_of(tree) > self.max_bytes

    def prune_and_expand(self, tree: SparseTree, done: int, target_size: int) -> SparseTree:
        """Prunes the tree after `done` iterations, and expands it toward `target_size` moves."""
        self.grower.prune(tree, done)
        current_size = trees.size(tree)
        num_new = 0 if self.is_full(tree) else min(target_size - current_size, current_size + 100)
        return self.grower.expand(tree, num_new, done)

    def iterate(self, tree: SparseTree, start: int, stop: int) -> None:
        """Runs iterations `start` + 1 to `stop`, in place."""
        from ni.equilibrium.sparse_tree import passes  # Numba is slow to import.

        duel, first = self.duel, trees.link(self.duel, tree)
        players = [
            passes.PlayerArrays(moves.records, moves.regrets, **tables)
            for moves, (tables, _) in zip(tree, self._tables, strict=True)
        ]
        for t in range(start + 1, stop + 1):
            for player in (HERO, VILLAIN):
                work = passes.Pass(
                    **self._tables[player][1],
                    averages=tree[HERO].averages,
                    regret_weight=np.float32(t),
                    average_weight=np.float32(t**AVERAGE_POWER if player == VILLAIN else 0),
                    idle_weight=np.float32(
                        IDLE_UPDATE_INTERVAL if t % IDLE_UPDATE_INTERVAL == 1 else 0
                    ),
                )
                opens = duel.seat_of(player) == 0
                passes.update(players[player], players[1 - player], work, first, opens)

    def certified_book(self, tree: SparseTree, done: int) -> tuple[Book, float]:
        """Returns the book of the average strategy after `done` iterations, and its guarantee."""
        book = books.from_average_strategy(self.duel, tree, self.grower.low, done)
        return book, certificate.guarantee(self.duel, book)

    @functools.cached_property
    def _tables(self) -> list[tuple[dict[str, np.ndarray], dict[str, np.ndarray]]]:
        """For each player, the constant fields of `passes.PlayerArrays` and `passes.Pass`."""
        duel, rules, tables = self.duel, self.duel.rules, []
        counts = len(duel.possible_counts)
        to_hero = np.zeros((duel.payoffs.size // counts**2, 8, 8), np.float32)
        to_hero[:, :counts, :counts] = duel.payoffs.reshape(-1, counts, counts)
        for player, payoffs in ((HERO, to_hero.mT.copy()), (VILLAIN, -to_hero)):
            prior = duel.hands(player)[1]
            width = trees.padded_width(len(prior))
            matches = np.zeros((2 * rules.faces, width), np.float32)
            matches[:, : len(prior)] = duel.matches[player].reshape(len(matches), -1)
            reach, scale = np.zeros((2, rules.num_bids + 4, width), np.float32)
            reach[0, : len(prior)] = prior
            values = np.zeros(((rules.num_actions + 3) ** 2 // 2, width), np.float32)
            player_fields = {"matches": matches, "reach": reach, "scale": scale}
            pass_fields = {
                "payoffs": payoffs,
                "values": values,
                "terminal_values": np.zeros(8, "f4"),
            }
            tables.append((player_fields, pass_fields))
        return tables
