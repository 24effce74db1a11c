"""NI's sampled rollouts as a scalar Numba loop on one core, for comparison.

A principle is NI's model of how a player responds to a bid. This loop is given the principles'
weights in advance, whereas bluffbox recomputes them for every 128 samples of the hands. The loop
supports only the `classic` rules, with no player eliminated.

A draw is one sample of each player's hand and principle. In each draw, the weights of a player's
raises are summed once, when that player first moves. After that, a move costs one look-up, and a
raise also costs a short scan up the ordered list of bids.
"""

from typing import NamedTuple, cast

import jax
import numba
import numpy as np
from numba import uint64

from bluffbox_common.pytrees import Tree
from experiments.benchmarks.scalar import init_rng, rand_below
from experiments.benchmarks.timing import Workload
from experiments.studies.sampling import example_seat
from ni.game.engine import Observation
from ni.game.ladder import ladder
from ni.naive.agent import Naive
from ni.naive.belief import Belief
from ni.naive.rollout import opponent_weights
from ni.play.naive_intelligence import NI, build_inner
from ni.play.seat import Seat

PLAYERS, FACES, BIDS = 4, 6, 120
BID, FOLLOW, LIAR, EXACT = range(4)


class RolloutInputs(NamedTuple):
    """The arrays that describe one decision of NI.

    The axes are players P in turn order from NI, principles K, hands H, faces F, bids B, and the
    count C of matching dice in a hand. NI has one principle and one hand, which are repeated along
    K and H.

    Attributes:
        weights: [P, K, C, B, 4] The weights of a raise, of a raise on the same face, and of the
            calls liar and exact.
        step: [P, K] The factor by which a raise's weight shrinks for each bid that it skips.
        compares: [P, K] Whether the calls are weighed against the sum of the raises, or against 1.
        cumulative: [P, H · K] The belief's cumulative probability of each hand and principle.
        matches: [P, H, F] The number of dice in each hand that count for each face.
        payoffs: [P, 3] NI's reward if that player calls wrongly, calls liar rightly, or calls
            exact rightly.
        face: [B] Each bid's face.
        quantity: [B] Each bid's quantity.
        next_on_face: [B] The next bid on the same face, or B if there is none.
        standing: The bid that NI faces.
    """

    weights: np.ndarray
    step: np.ndarray
    compares: np.ndarray
    cumulative: np.ndarray
    matches: np.ndarray
    payoffs: np.ndarray
    face: np.ndarray
    quantity: np.ndarray
    next_on_face: np.ndarray
    standing: int


def rollouts(draws: int) -> Workload:
    inputs = rollout_inputs(example_seat())
    return lambda seed: draws * int(np.count_nonzero(mean_rewards(inputs, draws, seed)))


def rollout_inputs(seat: Seat) -> RolloutInputs:
    rules, agent = seat.rules, seat.agent
    naive = cast(Naive, build_inner(cast(NI, agent), rules))

    def tables(belief: Belief, observation: Observation) -> Tree:
        decision = naive.build_decision(rules, belief, observation)
        dice = decision.joint, decision.matches, decision.own_matches
        return opponent_weights(decision), decision.own_weights, *dice, decision.payoffs

    belief, observation, _ = seat.decision()
    opponents_weights, own_weights, joint, matches, own_matches, payoffs = jax.device_get(
        jax.jit(tables)(belief, observation)
    )

    def with_own(of_ni: np.ndarray, of_others: np.ndarray) -> np.ndarray:
        return np.concatenate([np.broadcast_to(of_ni, of_others[:1].shape), of_others])

    names, bids = ("bid", "follow", "liar", "exact"), ladder(rules)
    weights = [
        with_own(getattr(own_weights, n), np.moveaxis(getattr(opponents_weights, n), 2, 0))
        for n in names
    ]
    return RolloutInputs(
        weights=np.ascontiguousarray(np.stack(weights, -1)),
        step=with_own(own_weights.step, opponents_weights.step),
        compares=with_own(own_weights.compares, opponents_weights.compares),
        cumulative=np.cumsum(with_own(joint[0], joint).reshape(PLAYERS, -1), 1, np.float64),
        matches=with_own(own_matches, matches).astype(np.uint8),
        payoffs=np.stack(payoffs, 1),
        face=bids.face.astype(np.uint8),
        quantity=bids.quantity.astype(np.uint8),
        next_on_face=np.vstack([bids.action, [BIDS] * FACES])[bids.quantity, bids.face].astype(
            np.uint8
        ),
        standing=int(observation.bid),
    )


@numba.njit(fastmath=True, error_model="numpy")
def mean_rewards(inputs: RolloutInputs, draws: int, seed: int) -> np.ndarray:
    """Returns NI's mean reward [B] after each raise.

    Unsigned indices let Numba skip its check for negative indices.
    """
    weights = inputs.weights
    face = inputs.face
    next_on_face = inputs.next_on_face
    principles = inputs.step.shape[1]
    state, rewards = init_rng(seed), np.zeros(BIDS)
    principle, matches = np.zeros(PLAYERS, np.uint64), np.zeros((PLAYERS, FACES), np.uint8)
    total_matches, is_summed = np.zeros(FACES, np.uint8), np.zeros(PLAYERS, np.bool_)
    # The four weights of each player and bid, for the hands and principles of this draw.
    cached = np.zeros((PLAYERS, BIDS + 1, 4), np.float32)
    # The total weight of the raises from each bid upward: on any face, and on the bid's face.
    sums = np.zeros((PLAYERS, BIDS + 1, 2), np.float32)
    for _ in range(draws):
        total_matches[:], is_summed[:] = 0, False
        for p in range(PLAYERS):
            pick, state = rand_below(1 << 30, state)
            drawn = np.searchsorted(
                inputs.cumulative[p], pick / 2**30 * inputs.cumulative[p, -1], "right"
            )
            principle[p] = drawn % principles
            for f in range(FACES):
                matches[p, f] = inputs.matches[p, drawn // principles, f]
                total_matches[f] += matches[p, f]
        for candidate in range(inputs.standing + 1, BIDS):
            bid, player = uint64(candidate), uint64(1)
            for _ in range(BIDS):
                k = principle[player]
                step = inputs.step[player, k]
                if not is_summed[player]:
                    is_summed[player], total = True, np.float32(0)
                    for b in range(BIDS - 1, inputs.standing, -1):
                        index = uint64(b)
                        count = matches[player, face[index]]
                        for column in range(4):
                            cached[player, index, column] = weights[player, k, count, index, column]
                        total = step * total + cached[player, index, BID]
                        sums[player, index, BID] = total
                        on_face = step * sums[player, next_on_face[index], FOLLOW]
                        sums[player, index, FOLLOW] = on_face + cached[player, index, FOLLOW]
                any_face = sums[player, bid + uint64(1), BID]
                raises = any_face + sums[player, next_on_face[bid], FOLLOW]
                liar, exact = cached[player, bid, LIAR], cached[player, bid, EXACT]
                raise_weight = (
                    raises if inputs.compares[player, k] or raises == 0 else np.float32(1)
                )
                pick, state = rand_below(1 << 24, state)
                threshold = np.float32(pick / 2**24) * (liar + exact + raise_weight)
                if threshold < liar + exact or raise_weight == 0:
                    count, quantity = total_matches[face[bid]], inputs.quantity[bid]
                    if threshold < liar or exact == 0:
                        rewards[candidate] += inputs.payoffs[player, int(count < quantity)]
                    else:
                        rewards[candidate] += inputs.payoffs[player, 2 * (count == quantity)]
                    break
                threshold = (threshold - liar - exact) / raise_weight * raises
                factor = np.float32(1)
                if threshold < any_face or next_on_face[bid] == BIDS:
                    for b in range(bid + uint64(1), uint64(BIDS)):
                        bid = uint64(b)
                        threshold = threshold - factor * cached[player, bid, BID]
                        factor = factor * step
                        if threshold < 0:
                            break
                else:
                    threshold -= any_face
                    while threshold >= 0 and next_on_face[bid] < BIDS:
                        bid = uint64(next_on_face[bid])
                        threshold = threshold - factor * cached[player, bid, FOLLOW]
                        factor = factor * step
                player = (player + uint64(1)) % uint64(PLAYERS)
    return rewards / draws
