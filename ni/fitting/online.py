"""What NI learns of its opponents from game to game. It runs on the host, between games.

It keeps two models of each opponent: a response principle and a policy network. After each game:

1. The models that were fitted so far predict that game's moves, and `trust` keeps the score.
2. The game joins the moves that are kept.
3. Both models are fitted further by `pooled`, for a fixed number of steps. A principle starts from
   the shipped style that suits the opponent best, and a network from `selfplay`.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bluffbox_common import pytrees
from bluffbox_common.pytrees import Tree
from ni.agents.base import PolicyAgent
from ni.fitting import cloning, evidence, likelihood, saved
from ni.fitting.cloning import Example
from ni.fitting.evidence import Decision
from ni.fitting.fitted import Model
from ni.fitting.learning import OpponentModels
from ni.fitting.pooled import PooledFit, Posterior, Schedule, Weights
from ni.fitting.rounds import Round, in_blocks
from ni.fitting.trust import Gains, Record
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.principles.family import Family
from ni.search import policies
from ni.selfplay import agent as selfplay

MOST_MOVES = 8192  # kept of all the opponents together, at about 6 kB each
MOST_ROUNDS = 256  # of one game
LOGIT_SCALE = 0.7  # A network starts less sure than `selfplay`, as others favour other moves.
# After each game: Adam's first rate, its steps, and the moves of each opponent in a step.
PRINCIPLE_STEPS, NETWORK_STEPS = (0.004, 16, 48), (0.0015, 32, 64)


class Seen(NamedTuple):
    """One player in one game. The fields are as in `Opponent`, but for this game alone."""

    moves: Decision
    examples: Example
    by_style: np.ndarray
    gains: Gains


class Opponent(NamedTuple):
    """What is known of one player.

    Attributes:
        moves: Its latest, if any have been seen.
        examples: The same, as a network sees them.
        games: Those in which it was seen, since any change of style.
        by_style: [K] The log-likelihood of those games under each shipped style.
        record: How well its models have predicted them.
        changed: Whether it has ever changed its style.
    """

    moves: Decision | None = None
    examples: Example | None = None
    games: int = 0
    by_style: np.ndarray | float = 0
    record: Record = Record()
    changed: bool = False

    def after(self, game: Seen, most: int) -> "Opponent":
        """Takes what a game showed of it. The `most` latest moves are kept."""
        # Its first game is no test, as no model had been fitted to it yet.
        record = self.record.after(game.gains) if self.games else self.record
        if record.shows_change:
            return Opponent(changed=True).after(game, most)

        def latest(earlier: Tree, new: Tree) -> Tree:
            both = new if earlier is None else pytrees.joined([earlier, new])
            return pytrees.rows(both, slice(-most, None))

        return self._replace(
            moves=latest(self.moves, game.moves),
            examples=latest(_if_like(game.examples, self.examples), game.examples),
            games=self.games + 1,
            by_style=self.by_style + game.by_style,
            record=record,
        )


@dataclasses.dataclass(frozen=True)
class OnlineFitter:
    """Nothing in it is changed in place, so a copy is a snapshot.

    Attributes:
        family: What NI goes by without it.
        floor: NI's chance that a move ignores its principle.
        opponents: In the order of the belief's rows.
        principles: The fit of their principles.
        networks: The fit of their networks.
        refits: How many there have been, which seeds the next.
    """

    family: Family
    floor: float
    opponents: tuple[Opponent, ...]
    principles: PooledFit
    networks: PooledFit
    refits: int = 0

    @classmethod
    def of(cls, family: Family, floor: float, opponents: int) -> Self:
        floor = max(floor, 1e-6)  # A move that a model rules out must have a finite logarithm.
        style = pytrees.rows(_styles([Opponent()]), 0)
        principles = PooledFit.of(style, ("heads", "step_logit"), opponents)
        return cls(
            family,
            floor,
            (Opponent(),) * opponents,
            principles,
            cloning.new_fit(_first_network(), opponents),
        )

    @property
    def models(self) -> OpponentModels:
        each = Model(**self.principles.weights(_styles(self.opponents)))  # They share the layers.
        by_opponent: Tree = [
            np.hstack(list(x)) for x in (each.heads, each.step_logit, each.compares)
        ]
        own = pytrees.rows(selfplay.shipped().weights, None)
        priors = np.array([one.record.priors for one in self.opponents], np.float32)
        return OpponentModels(
            model=Model(each.hidden[0], each.basis[0], *by_opponent),
            trust=priors[:, 0],
            networks=pytrees.joined([own, self.networks.weights(_first_network())]),
            network_trust=priors[:, 1],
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
        seen = self._tested(rules, known)
        for row, game in seen.items():
            opponents[row] = opponents[row].after(game, most)
        fitter = self
        if all(one.games <= 1 for one in opponents):  # What was fitted describes nobody now.
            fitter = OnlineFitter.of(self.family, self.floor, len(opponents))
        new_styles = [row for row in seen if opponents[row].games == 1]
        fitter = dataclasses.replace(
            fitter,
            opponents=tuple(opponents),
            principles=fitter.principles.forgetting(new_styles),
            networks=fitter.networks.forgetting(new_styles),
        )
        return _refitted(fitter, next(iter(seen.values())).examples)

    def _tested(self, rules: Rules, rounds: Sequence[Round]) -> dict[int, Seen]:
        """Returns each one's moves, and by how much its models beat the family on them."""
        responses, given, _, order = policies.split(self.family.principles)
        order = order[: len(responses) + len(given)]  # A `BlindBidder` would need every hand.
        models, count = self.models, len(self.opponents)
        subjects, (moves, predicted, turns) = evidence.of_one_game(
            rules, rounds, responses, models.model
        )
        ready = tuple(policies.for_rules(rules, one) for one in given)
        unfitted = pytrees.rows(_first_network(), None)
        networks = pytrees.joined([pytrees.rows(models.networks, slice(1, None)), unfitted])
        examples, by_networks, by_policies = in_blocks(
            16, _judged_by_policies, rules, *turns, shared=(networks, ready, self.floor)
        )
        chances = np.hstack([predicted.made, by_policies])
        logs = np.log(evidence.with_floor(chances, predicted.legal, self.floor))
        prior = (
            np.ones(len(order))
            if self.family.prior is None
            else np.asarray(self.family.prior)[order]
        )
        by_subject = likelihood.Subjects(subjects, moves)
        by_styles = by_subject.log_likelihoods(saved.shipped().model, self.floor)
        moves, found = moves._replace(inputs=moves.inputs.astype(np.float16)), {}
        for row, by_style in zip(np.unique(subjects).tolist(), by_styles, strict=True):
            is_own = subjects == row
            by_fitted, by_family = np.split(logs[is_own].sum(0), [count])
            by_models = np.append(by_fitted[row], by_networks[is_own].sum(0)[[row, -1]])
            gains = by_models - np.logaddexp.reduce(by_family + np.log(prior / prior.sum()))
            own = pytrees.rows((moves, examples), is_own)
            found[row] = Seen(*own, by_style, Gains(int(is_own.sum()), *gains.tolist()))
        return found


def _refitted(fitter: OnlineFitter, latest: Example) -> OnlineFitter:
    """Fits both models further. A network takes only examples with the dice of the `latest`."""
    random, opponents = np.random.RandomState(fitter.refits), fitter.opponents

    def schedule(rate: float, steps: int, moves: int) -> Schedule:
        return Schedule(rate * np.linspace(1, 0, steps, endpoint=False), moves, random)

    moves = [one.moves for one in opponents]
    principles = fitter.principles.after_steps(
        _PRINCIPLE, _styles(opponents), moves, schedule(*PRINCIPLE_STEPS), fitter.floor
    )
    examples = [_if_like(latest, one.examples) for one in opponents]
    networks = fitter.networks.after_steps(
        cloning.POSTERIOR, _first_network(), examples, schedule(*NETWORK_STEPS), fitter.floor
    )
    return dataclasses.replace(
        fitter, principles=principles, networks=networks, refits=fitter.refits + 1
    )


def _first_network() -> Weights:
    return cloning.with_logits_scaled(selfplay.shipped().weights, LOGIT_SCALE)


def _if_like(latest: Example, examples: Example | None) -> Example | None:
    """A network's inputs have a row for each face, so those of other dice cannot be joined."""
    return examples if examples and examples.made.shape[1] == latest.made.shape[1] else None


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


def _styles(opponents: Sequence[Opponent]) -> Weights:
    """Returns the fields [N, ...] of the `Model` of the shipped style that suits each one best."""
    styles = [saved.shipped().model.only(np.array([np.argmax(one.by_style)])) for one in opponents]
    return pytrees.joined([pytrees.rows(style._asdict(), None) for style in styles])


def _log_likelihoods(weights: Weights, moves: Decision, floor: float) -> Array:
    moves = moves._replace(inputs=jnp.float32(moves.inputs))
    return likelihood.log_likelihoods(Model(**weights), moves, floor)


_PRINCIPLE = Posterior(_log_likelihoods, shared_precision=20, own_precision=100)
