"""Solves Liar's Dice between two players by counterfactual regret minimisation (CFR).

By default it solves one round, whose payoff is 1 or -1. With --whole_game it solves every round. A
single round that fits in --memory is solved on its full game tree. Anything else is solved on a
sparse tree, which holds only some of the sequences of bids. The sparse tree grows until --target,
--iterations or --memory is reached. In both cases the reported bounds are exact.
"""

import dataclasses

from bluffbox_common.conditions import Condition
from bluffbox_common.memory import DEFAULT_GIGABYTES
from experiments import cli, commands
from experiments.flags import dice as dice_flags
from experiments.flags import hints
from experiments.flags.config import Role, absolute_or_auto, as_text, setting, with_conditions
from ni.equilibrium.full_tree.options import (
    ALGORITHMS,
    MAX_ITERATIONS,
    SPARSE_ITERATIONS,
    SPARSE_TARGET,
)
from ni.game.rules import Rules

_WHOLE_GAME = Condition("--whole_game", lambda config: config.whole_game)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(dice_flags.TwoPlayerConfig):
    command = "dice_solve"
    unused = "seed", "allow"

    opener: str | None = with_conditions(dice_flags.TwoPlayerConfig, "opener", _WHOLE_GAME)
    drops: str | None = with_conditions(dice_flags.TwoPlayerConfig, "drops", _WHOLE_GAME)
    whole_game: bool = setting(
        False,
        "Solve every round of the game. The values of later rounds are the payoffs of earlier "
        "ones.",
    )
    target: float | None = setting(
        None,
        f"The exploitability at which to stop. For a sparse tree the default is {SPARSE_TARGET}.",
        0,
        1,
    )
    iterations: int = setting(
        1024,
        "The number of CFR updates of each player. For a sparse tree the default is up to "
        f"{SPARSE_ITERATIONS:,}.",
        1,
        MAX_ITERATIONS,
        guesses=[hints.STEPS, hints.GAMES],
    )
    start: str | None = setting(
        None,
        "A finished dice_solve run to continue, for --iterations more or down to a lower "
        "--target. That run sets the rules and the algorithm.",
        resolve_paths=absolute_or_auto,
    )
    algorithm: str = setting("discounted", "The variant of CFR.", choices=tuple(ALGORITHMS))
    memory: float = setting(DEFAULT_GIGABYTES, "The memory limit, in gigabytes.", 0, role="speed")

    @property
    def uses_sparse_tree(self) -> bool:
        """Whether the solver uses sparse trees, which grow as it runs."""
        from ni.equilibrium.full_tree import size  # It imports JAX.

        return self.whole_game or not size.fits(
            size.one_round(self.rules_for_seats(2)), self.memory
        )

    def requested_rules(self) -> list[Rules]:
        return [] if self.start else super().requested_rules()  # --start sets the rules.

    def stored(self, *roles: Role) -> dict[str, str]:
        # The memory limit caps a sparse tree's size, so it then counts as a `result` setting.
        limits_tree = "result" in roles and self.uses_sparse_tree
        return super().stored(*roles) | ({"memory": as_text(self.memory)} if limits_tree else {})


run = commands.run

if __name__ == "__main__":
    cli.main(Config.command)
