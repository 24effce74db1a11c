"""Fits NI's models of its opponents from game to game. Fitting runs on the host, between games.

There are two models of each opponent: a response principle and a policy network. After each game:

1. The models fitted so far predict that game's moves, and the module `trust` scores them.
2. The game's moves are added to a buffer of the latest moves.
3. The module `pooled` trains both models for a fixed number of further steps. This is a *refit*.

A *shipped style* is one of the fitted response principles that come with the library. An opponent's
principle starts from the shipped style that fits the opponent best. An opponent's network starts
from the shipped network, `selfplay`.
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
from ni.fitting import cloning, likelihood, move_data, saved
from ni.fitting.cloning import NetworkExample
from ni.fitting.fitted import Model
from ni.fitting.learning import OpponentModels
from ni.fitting.move_data import PrincipleExample
from ni.fitting.pooled import Objective, Params, PooledFit, Schedule
from ni.fitting.rounds import Round, in_blocks
from ni.fitting.trust import Gains, GainStats
from ni.game.engine import Observation
from ni.game.rules import Rules
from ni.naive.principles.family import Family
from ni.search import policies
from ni.selfplay import agent as selfplay

BUFFER_SIZE = 8192  # The size of the buffer, for all opponents together. A move takes about 6 kB.
MAX_ROUNDS_PER_GAME = 256  # Only this many of a game's last rounds are used.
# A network starts with softer logits than `selfplay`, because other players favour other moves.
LOGIT_SCALE = 0.7
# For each refit: Adam's initial learning rate, the number of steps, and the batch size per player.
PRINCIPLE_SCHEDULE, NETWORK_SCHEDULE = (0.004, 16, 48), (0.0015, 32, 64)


class GameData(NamedTuple):
    """The data on one player from a single game. The fields are as in `OpponentData`."""

    moves: PrincipleExample
    examples: NetworkExample
    by_style: np.ndarray
    gains: Gains


class OpponentData(NamedTuple):
    """The data that `OnlineFitter` keeps on one player.

    Attributes:
        moves: The player's latest moves, or None if none has been seen.
        examples: The same moves, as examples for a network.
        games: The number of games in which the player was seen, since its last change of style.
        by_style: [K + 1] The log-likelihood of those games under each shipped style. The last is
            the *stranger*, which is fitted to all players at once.
        record: How well the player's models have predicted those games.
        changed: Whether a change of style has ever been detected.
    """

    moves: PrincipleExample | None = None
    examples: NetworkExample | None = None
    games: int = 0
    by_style: np.ndarray | float = 0
    record: GainStats = GainStats()
    changed: bool = False

    def after(self, game: GameData, max_moves: int) -> "OpponentData":
        """Returns the data with one more game added. It keeps the latest `max_moves` moves."""
        # A player's first game is not scored, because no model had been fitted to that player yet.
        record = self.record.after(game.gains) if self.games else self.record
        if record.shows_change:
            return OpponentData(changed=True).after(game, max_moves)

        def latest(earlier: Tree, new: Tree) -> Tree:
            both = new if earlier is None else pytrees.concatenate([earlier, new])
            return pytrees.rows(both, slice(-max_moves, None))

        return self._replace(
            moves=latest(self.moves, game.moves),
            examples=latest(_if_same_faces(game.examples, self.examples), game.examples),
            games=self.games + 1,
            by_style=self.by_style + game.by_style,
            record=record,
        )


@dataclasses.dataclass(frozen=True)
class OnlineFitter:
    """The state of online fitting. Nothing in it is changed in place, so a copy is a snapshot.

    Attributes:
        family: NI's family of principles, which is the baseline for the learned models.
        floor: NI's probability that a player ignores its principle and moves at random.
        opponents: The data on each opponent, in the order of the belief's rows.
        principles: The fit of the opponents' principles.
        networks: The fit of the opponents' networks.
        refits: The number of refits so far, which is the random seed of the next refit.
    """

    family: Family
    floor: float
    opponents: tuple[OpponentData, ...]
    principles: PooledFit
    networks: PooledFit
    refits: int = 0

    @classmethod
    def of(cls, family: Family, floor: float, opponents: int) -> Self:
        floor = max(floor, 1e-6)  # Keeps the log-likelihood of an impossible move finite.
        style = pytrees.rows(_best_styles([OpponentData()]), 0)
        principles = PooledFit.of(style, ("heads", "step_logit"), opponents)
        return cls(
            family,
            floor,
            (OpponentData(),) * opponents,
            principles,
            cloning.new_fit(_initial_network(), opponents),
        )

    @property
    def models(self) -> OpponentModels:
        stacked = Model(**self.principles.weights(_best_styles(self.opponents)))
        by_opponent: Tree = [
            np.hstack(list(x)) for x in (stacked.heads, stacked.step_logit, stacked.compares)
        ]
        own_network = pytrees.rows(selfplay.shipped().weights, None)
        priors = np.array([opponent.record.priors for opponent in self.opponents], np.float32)
        return OpponentModels(
            # All the opponents have the same layers, so the first copy is enough.
            model=Model(stacked.hidden[0], stacked.basis[0], *by_opponent),
            trust=priors[:, 0],
            networks=pytrees.concatenate([own_network, self.networks.weights(_initial_network())]),
            network_trust=priors[:, 1],
        )

    def after_own_game(self, rules: Rules, rounds: Sequence[Round], seat: int) -> "OnlineFitter":
        """Learns from a game in which NI had `seat`. The `opponents` sat after NI, in order."""
        rows = [(other - seat) % rules.players - 1 for other in range(rules.players)]
        return self.after_game(rules, rounds, rows)

    def after_game(
        self, rules: Rules, rounds: Sequence[Round], rows: Sequence[int]
    ) -> "OnlineFitter":
        """Learns from a game under any rules.

        `rows` gives each seat's index in `opponents`, or -1 for a seat that is not modelled.
        """
        recent = [
            round_._replace(subjects=[rows[seat] if seat >= 0 else -1 for seat in round_.subjects])
            for round_ in rounds[-MAX_ROUNDS_PER_GAME:]
        ]
        if not any(round_.subjects[seat] >= 0 for round_ in recent for seat, _ in round_.moves):
            return self
        opponents, max_moves = list(self.opponents), BUFFER_SIZE // len(self.opponents)
        game_data = self._score_game(rules, recent)
        for row, game in game_data.items():
            opponents[row] = opponents[row].after(game, max_moves)
        fitter = self
        if all(opponent.games <= 1 for opponent in opponents):  # The old fit describes no opponent.
            fitter = OnlineFitter.of(self.family, self.floor, len(opponents))
        restarted = [row for row in game_data if opponents[row].games == 1]
        fitter = dataclasses.replace(
            fitter,
            opponents=tuple(opponents),
            principles=fitter.principles.reset_players(restarted),
            networks=fitter.networks.reset_players(restarted),
        )
        return _refitted(fitter, next(iter(game_data.values())).examples)

    def _score_game(self, rules: Rules, rounds: Sequence[Round]) -> dict[int, GameData]:
        """Returns each opponent's moves, and the gain of each of that opponent's models.

        A model's gain is its log-likelihood of the moves, minus the family's log-likelihood.
        """
        responses, family_policies, _, order = policies.split(self.family.principles)
        # Leave out any `BlindBidder`, whose likelihood would need every possible hand.
        order = order[: len(responses) + len(family_policies)]
        models, num_opponents = self.models, len(self.opponents)
        subjects, (moves, predicted, turns) = move_data.examples_and_chances(
            rules, rounds, responses, models.model
        )
        prepared = tuple(policies.for_rules(rules, policy) for policy in family_policies)
        unfitted = pytrees.rows(_initial_network(), None)
        networks = pytrees.concatenate([pytrees.rows(models.networks, slice(1, None)), unfitted])
        examples, by_networks, by_policies = in_blocks(
            16, _policy_likelihoods, rules, *turns, shared=(networks, prepared, self.floor)
        )
        chances = np.hstack([predicted.made, by_policies])
        log_chances = np.log(move_data.with_floor(chances, predicted.legal, self.floor))
        prior = (
            np.ones(len(order))
            if self.family.prior is None
            else np.asarray(self.family.prior)[order]
        )
        by_subject = likelihood.SubjectDataset(subjects, moves)
        by_styles = by_subject.log_likelihoods(saved.shipped().model, self.floor)
        moves, game_data = moves._replace(inputs=moves.inputs.astype(np.float16)), {}
        for row, by_style in zip(np.unique(subjects).tolist(), by_styles, strict=True):
            is_subject = subjects == row
            by_fitted, by_family = np.split(log_chances[is_subject].sum(0), [num_opponents])
            by_models = np.append(by_fitted[row], by_networks[is_subject].sum(0)[[row, -1]])
            gains = by_models - np.logaddexp.reduce(by_family + np.log(prior / prior.sum()))
            subject_data = pytrees.rows((moves, examples), is_subject)
            game_data[row] = GameData(
                *subject_data, by_style, Gains(int(is_subject.sum()), *gains.tolist())
            )
        return game_data


def _refitted(fitter: OnlineFitter, latest: NetworkExample) -> OnlineFitter:
    """Trains both models further.

    The networks use only the examples whose dice have as many faces as the dice in `latest`.
    """
    random, opponents = np.random.RandomState(fitter.refits), fitter.opponents

    def schedule(rate: float, steps: int, batch_size: int) -> Schedule:
        return Schedule(rate * np.linspace(1, 0, steps, endpoint=False), batch_size, random)

    moves = [opponent.moves for opponent in opponents]
    principles = fitter.principles.train(
        _PRINCIPLE_OBJECTIVE,
        _best_styles(opponents),
        moves,
        schedule(*PRINCIPLE_SCHEDULE),
        fitter.floor,
    )
    examples = [_if_same_faces(latest, opponent.examples) for opponent in opponents]
    networks = fitter.networks.train(
        cloning.OBJECTIVE, _initial_network(), examples, schedule(*NETWORK_SCHEDULE), fitter.floor
    )
    return dataclasses.replace(
        fitter, principles=principles, networks=networks, refits=fitter.refits + 1
    )


def _initial_network() -> Params:
    return cloning.with_logits_scaled(selfplay.shipped().weights, LOGIT_SCALE)


def _if_same_faces(
    latest: NetworkExample, examples: NetworkExample | None
) -> NetworkExample | None:
    """Returns `examples` if their dice have as many faces as those of `latest`, and otherwise None.

    A network's inputs have a row for each face, so other examples cannot be concatenated.
    """
    return examples if examples and examples.target.shape[1] == latest.target.shape[1] else None


def _policy_likelihoods(
    rules: Rules,
    models: tuple[Tree, tuple[PolicyAgent, ...], float],
    observation: Observation,
    action: Array,
) -> tuple[NetworkExample, Array, Array]:
    """Returns three results for one move.

    They are the move as a training example, its log-likelihood under each network, and its
    probability under each of the family's policies.
    """
    networks, family_policies, floor = models
    example = cloning.example_of(rules, observation, action)
    log_likelihoods = jax.vmap(cloning.log_likelihoods, (0, None, None))(
        networks, pytrees.rows(example, None), floor
    )
    position = observation, observation.seat, observation.hand
    chances = [policies.chances(rules, policy, *position)[action] for policy in family_policies]
    return example, log_likelihoods[:, 0], jnp.array(chances, jnp.float32)


def _best_styles(opponents: Sequence[OpponentData]) -> Params:
    """Returns the `Model` fields [N, ...] of the shipped style that fits each opponent best."""
    styles = [
        saved.shipped().model.select(np.array([np.argmax(opponent.by_style)]))
        for opponent in opponents
    ]
    return pytrees.concatenate([pytrees.rows(style._asdict(), None) for style in styles])


def _log_likelihoods(weights: Params, moves: PrincipleExample, floor: float) -> Array:
    moves = moves._replace(inputs=jnp.float32(moves.inputs))
    return likelihood.log_likelihoods(Model(**weights), moves, floor)


_PRINCIPLE_OBJECTIVE = Objective(_log_likelihoods, shared_precision=20, own_precision=100)
