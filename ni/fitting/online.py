"""What NI learns of its opponents from game to game. It runs on the host, between games.

Each game is first a test: the principles fitted so far predict its moves, beside NI's own
family. Their gain on such games sets the trust in them, and a run of losses shows a change of
style. Then the game joins the moves that are kept, and the fit takes a fixed number of steps.

An opponent's principle is the shipped style that suits it best, and a change to that. The style was
fitted to moves of every kind, so it stands in where these games show nothing. The opponents share
most of the change, so players who are alike teach it together.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common import pytrees
from bluffbox_common.compiling import SMALL_OPERATIONS, jit
from bluffbox_common.pytrees import Tree
from ni.fitting import evidence, likelihood
from ni.fitting.evidence import Decision
from ni.fitting.rounds import Round
from ni.game.rules import Rules
from ni.naive import opponent_models
from ni.naive.opponent_models import OpponentModels
from ni.naive.principles import policies, saved
from ni.naive.principles.family import Family
from ni.naive.principles.fitted import Model

MOST_MOVES = 8192  # kept of all the opponents together, at 4 kB each
MOST_ROUNDS = 256  # of one game
STEPS, MOVES = 16, 48  # after each game, and of each opponent in a step
RATE = 0.004
SHARED_PULL, OWN_PULL = 20, 100  # toward no change: a normal prior's precision for each weight
HALF_LIFE, UNSEEN = 200, 20  # in moves: of a gain, and of no gain that it starts with
LEAST_GAIN, FULL_GAIN = 0.06, 0.18  # a move, between which the trust rises
MOST_TRUST = 0.95
CHANGE = 12.0  # the log-likelihood that a principle loses to the family before it is given up


class Opponent(NamedTuple):
    """The record of one player.

    Attributes:
        moves: Its latest, if any have been seen.
        games: Those in which it was seen, since any change of style.
        suits: [K] The log-likelihood of those games under each shipped style.
        gains: The log-likelihood by which its principle has led the family, with old games faded.
        tested: The moves that this is over, faded alike.
        doubt: The most that its principle has lost over some latest games: Page's CUSUM.
        changed: Whether it has ever changed its style.
    """

    moves: Decision | None = None
    games: int = 0
    suits: np.ndarray | float = 0
    gains: float = 0
    tested: float = 0
    doubt: float = 0
    changed: bool = False

    @property
    def gain(self) -> float:
        return self.gains / (self.tested + UNSEEN)

    @property
    def trust(self) -> float:
        return MOST_TRUST * float(
            np.clip((self.gain - LEAST_GAIN) / (FULL_GAIN - LEAST_GAIN), 0, 1)
        )

    def after(self, moves: Decision, suits: np.ndarray, gained: float, most: int) -> "Opponent":
        """Takes its moves in a game, and the gain on them. The `most` latest are kept."""
        count = len(moves.choice)
        if self.moves is None:
            return Opponent(pytrees.rows(moves, slice(-most, None)), 1, suits, changed=self.changed)
        # Only a principle that has been trusted can be let down.
        doubt = max(self.doubt - gained, 0) if self.trust > MOST_TRUST / 2 or self.doubt else 0
        if doubt > CHANGE:
            return Opponent(changed=True).after(moves, suits, 0, most)
        fading = 0.5 ** (count / HALF_LIFE)
        return self._replace(
            moves=pytrees.rows(pytrees.joined([self.moves, moves]), slice(-most, None)),
            games=self.games + 1,
            suits=self.suits + suits,
            gains=fading * self.gains + gained,
            tested=fading * self.tested + count,
            doubt=doubt,
        )


@dataclasses.dataclass(frozen=True)
class OnlineFitter:
    """Nothing in it is changed in place, so a copy is a snapshot.

    Attributes:
        family: What NI goes by without it.
        opponents: In the order of the belief's rows.
        changes: To the shipped styles. The last of its heads is the one that all share.
        moments: Adam's.
        refits: How many there have been, which seeds the next.
    """

    family: Family
    opponents: tuple[Opponent, ...]
    changes: Model
    moments: Tree
    refits: int = 0

    @classmethod
    def of(cls, family: Family, opponents: int) -> Self:
        changes = jax.tree.map(np.zeros_like, opponent_models.blank(opponents + 1).model)
        import optax  # It is slow to import, and most NIs never learn.

        moments = optax.ScaleByAdamState(np.int32(0), changes, changes)
        return cls(family, (Opponent(),) * opponents, changes, moments)

    @property
    def models(self) -> OpponentModels:
        trust = np.array([one.trust for one in self.opponents], np.float32)
        return OpponentModels(_model(_styles(self.opponents), self.changes), trust)

    def after_own_game(self, rules: Rules, rounds: Sequence[Round], seat: int) -> "OnlineFitter":
        """Takes a game in which it had `seat`, and its opponents followed in their order."""
        rows = [(other - seat) % rules.players - 1 for other in range(rules.players)]
        return self.after_game(rules, rounds, rows)

    def after_game(
        self, rules: Rules, rounds: Sequence[Round], rows: Sequence[int]
    ) -> "OnlineFitter":
        """Takes a game under any rules, and each seat's place in `opponents`, or -1."""
        known = [
            one._replace(subjects=[rows[seat] if seat >= 0 else -1 for seat in one.subjects])
            for one in rounds[-MOST_ROUNDS:]
        ]
        if not any(one.subjects[seat] >= 0 for one in known for seat, _ in one.moves):
            return self
        model, responses = self.models.model, policies.split(self.family.principles)[0]
        subjects, (moves, said) = evidence.of_one_game(rules, known, responses, model)
        opponents, most = list(self.opponents), MOST_MOVES // len(self.opponents)
        suits = likelihood.Subjects(subjects, moves).log_likelihoods(saved.shipped().model)
        moves = moves._replace(inputs=moves.inputs.astype(np.float16))
        for (row, gained), suit in zip(self._gains(subjects, said).items(), suits, strict=True):
            own = pytrees.rows(moves, subjects == row)
            opponents[row] = opponents[row].after(own, suit, gained, most)
        if all(one.games <= 1 for one in opponents):  # What was fitted describes nobody now.
            return OnlineFitter.of(self.family, len(opponents))._refitted(opponents)  # noqa: SLF001
        return self._refitted(opponents)

    def _gains(self, subjects: np.ndarray, said: evidence.Chances) -> dict[int, float]:
        """Returns by how much each one's own principle beats the family's mixture on a game."""
        logs, gains = np.log(evidence.with_floor(said.made, said.legal)), {}
        prior = 1 / len(self.family.principles) if self.family.prior is None else self.family.prior
        for row in np.unique(subjects).tolist():
            own, usual = np.split(logs[subjects == row].sum(0), [len(self.opponents)])
            gains[row] = float(own[row] - np.logaddexp.reduce(usual + np.log(prior)))
        return gains

    def _refitted(self, opponents: Sequence[Opponent]) -> "OnlineFitter":
        random, kept = np.random.RandomState(self.refits), [one.moves for one in opponents]
        counts = np.array([0 if moves is None else len(moves.choice) for moves in kept], np.float32)
        stand_in = next(filter(None, kept))  # for one who has not been seen, with no weight

        def drawn(moves: Decision) -> Decision:
            return pytrees.rows(moves, random.randint(len(moves.choice), size=(STEPS, MOVES)))

        batches = [drawn(moves or stand_in) for moves in kept]
        batches = jax.tree.map(lambda *parts: np.stack(parts, 1), *batches)
        found = _refit(_styles(opponents), self.changes, self.moments, batches, counts)
        changes, moments = jax.device_get(found)
        return OnlineFitter(self.family, tuple(opponents), changes, moments, self.refits + 1)


def _styles(opponents: Sequence[Opponent]) -> Model:
    """Returns the shipped style that suits each opponent best."""
    return saved.shipped().model.only(np.array([np.argmax(one.suits) for one in opponents]))


def _model(start: Model, changes: Model) -> Model:
    return start._replace(
        hidden=start.hidden + changes.hidden,
        basis=start.basis + changes.basis,
        heads=start.heads + changes.heads[:, :-1] + changes.heads[:, -1:],
        step_logit=start.step_logit + changes.step_logit[:-1] + changes.step_logit[-1],
    )


@jit(tuning=SMALL_OPERATIONS)
def _refit(
    styles: Model, changes: Model, moments: Tree, batches: Decision, counts: Array
) -> tuple[Model, Tree]:
    """Climbs the posterior on `batches` [STEPS, opponents, MOVES], drawn from `counts` moves."""
    import optax

    rows = jnp.arange(len(counts))

    def surprise(changes: Model, row: Array, moves: Decision) -> Array:
        own = _model(styles, changes).only(row[None])
        moves = moves._replace(inputs=jnp.float32(moves.inputs))
        return -counts[row] * likelihood.log_likelihoods(own, moves).mean()

    def straying(changes: Model) -> Array:
        shared = changes.only(np.array([-1]))
        own = changes.heads[:, :-1], changes.step_logit[:-1]
        return (SHARED_PULL * _squares(shared) + OWN_PULL * _squares(own)) / 2

    def step(carried: pytrees.Tree, given: tuple[Decision, Array]) -> tuple[pytrees.Tree, None]:
        (changes, moments), (batch, rate) = carried, given
        # One opponent's moves fit a CPU's cache.
        each = lax.map(lambda one: jax.grad(surprise)(changes, *one), (rows, batch))
        pull = jax.grad(straying)(changes)
        gradient = jax.tree.map(lambda x, y: (x.sum(0) + y) / counts.sum(), each, pull)
        direction, moments = optax.scale_by_adam(b2=0.99).update(gradient, moments)
        return (jax.tree.map(lambda x, dx: x - rate * dx, changes, direction), moments), None

    rates = RATE * jnp.linspace(1, 0, STEPS, endpoint=False, dtype=jnp.float32)
    return lax.scan(step, (changes, moments), (batches, rates))[0]


def _squares(tree: pytrees.Tree) -> Array:
    return sum((jnp.sum(leaf**2) for leaf in jax.tree.leaves(tree)), jnp.float32(0))
