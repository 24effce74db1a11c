"""What NI learns of its opponents from game to game. It runs on the host, between games.

It keeps two models of each: a response principle, and a policy network, which `cloning` fits.
Each game is first a test: the models fitted so far predict its moves, beside NI's own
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
from ni.agents.base import PolicyAgent
from ni.fitting import cloning, evidence, learning, likelihood, saved
from ni.fitting.cloning import Cloner, Example
from ni.fitting.evidence import Decision
from ni.fitting.fitted import Model
from ni.fitting.learning import OpponentModels
from ni.fitting.rounds import Round, in_blocks
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.principles.family import Family
from ni.search import policies
from ni.selfplay import agent as selfplay

MOST_MOVES = 8192  # kept of all the opponents together, at about 6 kB each
MOST_ROUNDS = 256  # of one game
STEPS, MOVES = 16, 48  # after each game, and of each opponent in a step
RATE = 0.004
SHARED_PULL, OWN_PULL = 20, 100  # toward no change: a normal prior's precision for each weight
HALF_LIFE, UNSEEN = 200, 20  # in moves: of a gain, and of no gain that it starts with
LEAST_GAIN, FULL_GAIN = 0.06, 0.18  # a move, between which the trust rises
FIRST_LEAD, LEAST_LEAD, FULL_LEAD = -0.2, -0.02, 0.02  # of the network: at the start, and as above
MOST_TRUST, MOST_NETWORK_TRUST = 0.95, 0.99
NETWORK_STEPS, NETWORK_MOVES = 32, 64
CHANGE = 12.0  # the log-likelihood that a principle loses to the family before it is given up


class Seen(NamedTuple):
    """One player in one game. The fields are as in `Opponent`, but for this game alone."""

    moves: Decision
    examples: Example
    suits: np.ndarray
    gain: float
    network_gain: float
    likeness: float


class Opponent(NamedTuple):
    """The record of one player.

    Attributes:
        moves: Its latest, if any have been seen.
        examples: The same, as a network sees them.
        games: Those in which it was seen, since any change of style.
        suits: [K] The log-likelihood of those games under each shipped style.
        gains: The log-likelihood by which its principle has led the family, with old games faded.
        network_gains: The same for its network.
        likeness: The same for the network before any fit, so how much it plays like one.
        tested: The moves that this is over, faded alike.
        doubt: The most that its principle has lost over some latest games: Page's CUSUM.
        changed: Whether it has ever changed its style.
    """

    moves: Decision | None = None
    examples: Example | None = None
    games: int = 0
    suits: np.ndarray | float = 0
    gains: float = 0
    network_gains: float = 0
    likeness: float = 0
    tested: float = 0
    doubt: float = 0
    changed: bool = False

    @property
    def gain(self) -> float:
        return self.gains / (self.tested + UNSEEN)

    @property
    def network_trust(self) -> float:
        """It follows the network's lead over both other models, plus the player's `likeness`.

        With a network NI keeps near its own policy's moves, whereas the sweep tries them all. A
        player who is unlike any network loses more to the sweep, even if it predicts less well.
        """
        leads = self.network_gains - max(self.gains, 0) + self.likeness + FIRST_LEAD * UNSEEN
        return MOST_NETWORK_TRUST * _ramp(leads / (self.tested + UNSEEN), LEAST_LEAD, FULL_LEAD)

    @property
    def trust(self) -> float:
        """That in its principle, which has what the network leaves."""
        return max(MOST_TRUST - self.network_trust, 0) * _ramp(self.gain, LEAST_GAIN, FULL_GAIN)

    def after(self, game: "Seen", most: int) -> "Opponent":
        """Takes what a game showed of it. The `most` latest moves are kept."""

        def latest(earlier: Tree, new: Tree) -> Tree:
            both = new if earlier is None else pytrees.joined([earlier, new])
            return pytrees.rows(both, slice(-most, None))

        # A network's inputs have a row for each face, so those of other dice cannot be joined.
        fits = self.examples and self.examples.made.shape[1] == game.examples.made.shape[1]
        kept = self._replace(
            moves=latest(self.moves, game.moves),
            examples=latest(self.examples if fits else None, game.examples),
            games=self.games + 1,
            suits=self.suits + game.suits,
        )
        if self.moves is None:
            return kept
        # Only a model that has been trusted can be let down.
        is_trusted = self.trust + self.network_trust > MOST_TRUST / 2 or self.doubt
        gained = game.network_gain if self.network_trust > self.trust else game.gain
        doubt = max(self.doubt - gained, 0) if is_trusted else 0
        if doubt > CHANGE:
            return Opponent(changed=True).after(game, most)
        count = len(game.moves.choice)
        fading = 0.5 ** (count / HALF_LIFE)
        return kept._replace(
            gains=fading * self.gains + game.gain,
            network_gains=fading * self.network_gains + game.network_gain,
            likeness=fading * self.likeness + game.likeness,
            tested=fading * self.tested + count,
            doubt=doubt,
        )


@dataclasses.dataclass(frozen=True)
class OnlineFitter:
    """Nothing in it is changed in place, so a copy is a snapshot.

    Attributes:
        family: What NI goes by without it.
        floor: NI's chance that a move ignores its principle.
        opponents: In the order of the belief's rows.
        changes: To the shipped styles. The last of its heads is the one that all share.
        moments: Adam's.
        cloner: The fit of the networks.
        refits: How many there have been, which seeds the next.
    """

    family: Family
    floor: float
    opponents: tuple[Opponent, ...]
    changes: Model
    moments: Tree
    cloner: Cloner
    refits: int = 0

    @classmethod
    def of(cls, family: Family, floor: float, opponents: int) -> Self:
        changes = jax.tree.map(np.zeros_like, learning.blank(opponents + 1).model)
        import optax  # It is slow to import, and most NIs never learn.

        moments = optax.ScaleByAdamState(np.int32(0), changes, changes)
        floor = max(floor, 1e-6)  # A move that a model rules out must have a finite logarithm.
        return cls(family, floor, (Opponent(),) * opponents, changes, moments, Cloner.of(opponents))

    @property
    def models(self) -> OpponentModels:
        trusts = np.array([(one.trust, one.network_trust) for one in self.opponents], np.float32)
        own = jax.tree.map(lambda x: x[None], selfplay.shipped().weights)
        return OpponentModels(
            model=_model(_styles(self.opponents), self.changes),
            trust=trusts[:, 0],
            networks=pytrees.joined([own, self.cloner.weights]),
            network_trust=trusts[:, 1],
        )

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
        opponents, most = list(self.opponents), MOST_MOVES // len(self.opponents)
        for row, game in self._tested(rules, known).items():
            opponents[row] = opponents[row].after(game, most)
        if all(one.games <= 1 for one in opponents):  # What was fitted describes nobody now.
            fresh = OnlineFitter.of(self.family, self.floor, len(opponents))
            return fresh._refitted(opponents)  # noqa: SLF001
        return self._refitted(opponents)

    def _tested(self, rules: Rules, rounds: Sequence[Round]) -> dict[int, Seen]:
        """Returns each one's moves, and by how much its models beat the family on them."""
        responses, given, order = policies.split(self.family.principles)
        model, count = _model(_styles(self.opponents), self.changes), len(self.opponents)
        subjects, (moves, said, turns) = evidence.of_one_game(rules, rounds, responses, model)
        ready = tuple(policies.for_rules(rules, one) for one in given)
        unfitted = pytrees.rows(cloning.first_weights(), None)
        networks = pytrees.joined([self.cloner.weights, unfitted])
        examples, by_networks, by_policies = in_blocks(
            16, _judged_by_policies, rules, *turns, shared=(networks, ready, self.floor)
        )
        logs = np.log(
            evidence.with_floor(np.hstack([said.made, by_policies]), said.legal, self.floor)
        )
        prior = (
            1 / len(order) if self.family.prior is None else np.asarray(self.family.prior)[order]
        )
        suits = likelihood.Subjects(subjects, moves).log_likelihoods(
            saved.shipped().model, self.floor
        )
        moves, found = moves._replace(inputs=moves.inputs.astype(np.float16)), {}
        for row, suit in zip(np.unique(subjects).tolist(), suits, strict=True):
            its = subjects == row
            own, each = np.split(logs[its].sum(0), [count])
            usual = np.logaddexp.reduce(each + np.log(prior))
            gains = (np.append(own[row], by_networks[its].sum(0)[[row, -1]]) - usual).tolist()
            found[row] = Seen(pytrees.rows(moves, its), pytrees.rows(examples, its), suit, *gains)
        return found

    def _refitted(self, opponents: Sequence[Opponent]) -> "OnlineFitter":
        random, kept = np.random.RandomState(self.refits), [one.moves for one in opponents]
        counts = np.array([0 if moves is None else len(moves.choice) for moves in kept], np.float32)
        stand_in = next(filter(None, kept))  # for one who has not been seen, with no weight

        def drawn(moves: Decision) -> Decision:
            return pytrees.rows(moves, random.randint(len(moves.choice), size=(STEPS, MOVES)))

        batches = [drawn(moves or stand_in) for moves in kept]
        batches = jax.tree.map(lambda *parts: np.stack(parts, 1), *batches)
        found = _refit(_styles(opponents), self.changes, self.moments, batches, counts, self.floor)
        changes, moments = jax.device_get(found)

        examples = [one.examples for one in opponents]
        outputs = max(one.made.shape[1] for one in examples if one)
        examples = [one if one and one.made.shape[1] == outputs else None for one in examples]
        rates = cloning.RATE * np.linspace(1, 0, NETWORK_STEPS, endpoint=False)
        cloner = self.cloner.after_steps(examples, rates, NETWORK_MOVES, random, self.floor)
        return OnlineFitter(
            self.family, self.floor, tuple(opponents), changes, moments, cloner, self.refits + 1
        )


def _ramp(value: float, low: float, high: float) -> float:
    return float(np.clip((value - low) / (high - low), 0, 1))


def _judged_by_policies(
    rules: Rules,
    models: tuple[Tree, tuple[PolicyAgent, ...], float],
    observation: Observation,
    action: Array,
) -> tuple[Example, Array, Array]:
    """Returns a move's example, each network's log-likelihood, and each given policy's chance."""
    networks, given, floor = models
    example = cloning.example_of(rules, observation, action)
    logs = jax.vmap(cloning.log_likelihoods, (0, None, None))(
        networks, pytrees.rows(example, None), floor
    )
    seen = observation, observation.seat, observation.hand
    chances = [policies.chances(rules, one, *seen)[action] for one in given]
    return example, logs[:, 0], jnp.array(chances, jnp.float32)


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
    styles: Model, changes: Model, moments: Tree, batches: Decision, counts: Array, floor: float
) -> tuple[Model, Tree]:
    """Climbs the posterior on `batches` [STEPS, opponents, MOVES], drawn from `counts` moves."""
    import optax

    rows = jnp.arange(len(counts))

    def surprise(changes: Model, row: Array, moves: Decision) -> Array:
        own = _model(styles, changes).only(row[None])
        moves = moves._replace(inputs=jnp.float32(moves.inputs))
        return -counts[row] * likelihood.log_likelihoods(own, moves, floor).mean()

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
