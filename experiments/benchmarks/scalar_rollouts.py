"""NI's sampled rollouts as a scalar Numba loop on one core, for comparison.

A principle is NI's model of how a player responds to a bid. This loop is given the principles'
weights in advance, whereas bluffbox recomputes them for every 128 draws of the hands. It supports
only the `classic` rules, with no player eliminated.

In each draw, the weights of a player's raises are summed once, when that player first moves. After
that, a move costs one look-up, and a raise also costs a short scan up the ordered list of bids.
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
    position = rollout_inputs(example_seat())
    return lambda seed: draws * int(np.count_nonzero(mean_rewards(position, draws, seed)))


def rollout_inputs(seat: Seat) -> RolloutInputs:
    rules, agent = seat.rules, seat.agent
    naive = cast(Naive, build_inner(cast(NI, agent), rules))

    def tables(belief: Belief, observation: Observation) -> Tree:
        decision = naive.build_decision(rules, belief, observation)
        dice = decision.joint, decision.matches, decision.own_matches
        return opponent_weights(decision), decision.own_weights, *dice, decision.payoffs

    belief, observation, _ = seat.decision()
    theirs, own, joint, matches, own_matches, payoffs = jax.device_get(
        jax.jit(tables)(belief, observation)
    )

    def with_own(of_ni: np.ndarray, of_others: np.ndarray) -> np.ndarray:
        return np.concatenate([np.broadcast_to(of_ni, of_others[:1].shape), of_others])

    names, bids = ("bid", "follow", "liar", "exact"), ladder(rules)
    weights = [with_own(getattr(own, n), np.moveaxis(getattr(theirs, n), 2, 0)) for n in names]
    return RolloutInputs(
        weights=np.ascontiguousarray(np.stack(weights, -1)),
        step=with_own(own.step, theirs.step),
        compares=with_own(own.compares, theirs.compares),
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
def mean_rewards(at: RolloutInputs, draws: int, seed: int) -> np.ndarray:
    """Returns NI's mean reward [B] after each raise.

    Unsigned indices let Numba skip its check for negative indices.
    """
    weights, face, higher, principles = at.weights, at.face, at.next_on_face, at.step.shape[1]
    state, rewards = init_rng(seed), np.zeros(BIDS)
    principle, held = np.zeros(PLAYERS, np.uint64), np.zeros((PLAYERS, FACES), np.uint8)
    shown, is_summed = np.zeros(FACES, np.uint8), np.zeros(PLAYERS, np.bool_)
    # For each player and bid: the four weights, and two sums over the raises from that bid upward.
    own = np.zeros((PLAYERS, BIDS + 1, 4), np.float32)
    sums = np.zeros((PLAYERS, BIDS + 1, 2), np.float32)
    for _ in range(draws):
        shown[:], is_summed[:] = 0, False
        for p in range(PLAYERS):
            pick, state = rand_below(1 << 30, state)
            drawn = np.searchsorted(at.cumulative[p], pick / 2**30 * at.cumulative[p, -1], "right")
            principle[p] = drawn % principles
            for f in range(FACES):
                held[p, f] = at.matches[p, drawn // principles, f]
                shown[f] += held[p, f]
        for candidate in range(at.standing + 1, BIDS):
            bid, player = uint64(candidate), uint64(1)
            for _ in range(BIDS):
                k = principle[player]
                step = at.step[player, k]
                if not is_summed[player]:
                    is_summed[player], total = True, np.float32(0)
                    for b in range(BIDS - 1, at.standing, -1):
                        rung = uint64(b)
                        count = held[player, face[rung]]
                        for column in range(4):
                            own[player, rung, column] = weights[player, k, count, rung, column]
                        total = step * total + own[player, rung, BID]
                        sums[player, rung, BID] = total
                        on_face = step * sums[player, higher[rung], FOLLOW]
                        sums[player, rung, FOLLOW] = on_face + own[player, rung, FOLLOW]
                anywhere = sums[player, bid + uint64(1), BID]
                raises = anywhere + sums[player, higher[bid], FOLLOW]
                liar, exact = own[player, bid, LIAR], own[player, bid, EXACT]
                rest = raises if at.compares[player, k] or raises == 0 else np.float32(1)
                pick, state = rand_below(1 << 24, state)
                point = np.float32(pick / 2**24) * (liar + exact + rest)
                if point < liar + exact or rest == 0:
                    count, quantity = shown[face[bid]], at.quantity[bid]
                    if point < liar or exact == 0:
                        rewards[candidate] += at.payoffs[player, int(count < quantity)]
                    else:
                        rewards[candidate] += at.payoffs[player, 2 * (count == quantity)]
                    break
                point, factor = (point - liar - exact) / rest * raises, np.float32(1)
                if point < anywhere or higher[bid] == BIDS:
                    for b in range(bid + uint64(1), uint64(BIDS)):
                        bid = uint64(b)
                        point, factor = point - factor * own[player, bid, BID], factor * step
                        if point < 0:
                            break
                else:
                    point -= anywhere
                    while point >= 0 and higher[bid] < BIDS:
                        bid = uint64(higher[bid])
                        point, factor = point - factor * own[player, bid, FOLLOW], factor * step
                player = (player + uint64(1)) % uint64(PLAYERS)
    return rewards / draws
