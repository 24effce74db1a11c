"""Naive Intelligence (NI), an agent for Liar's Dice, in one file to copy and edit.

NI infers its opponents' dice from their bids. For each possible move, it then simulates the rest of
the round many times. It makes the move with the highest mean reward.

`ni.NI` is a faster implementation. It also infers which principle (model of behaviour) each
opponent follows, and by default it has no discount.

    python examples/naive_intelligence.py [GAMES]
    bluffbox dice_tournament --agents=examples.naive_intelligence.Naive:power=2,zi,zi --dice=2

Shapes: P players, H possible hands, F faces, and A actions. The actions are the bids in increasing
order, followed by two calls: "liar" (the last bid is false) and "exact" (it is exactly right).
"""

import dataclasses
import sys

import jax
import jax.numpy as jnp

import ni


@dataclasses.dataclass(frozen=True)
class Naive(ni.Agent):
    """The agent. Its memory is its belief [P, H]: the probability of each hand, for each seat."""

    temperature: float = 0.1  # the softmax temperature in NI's model of a player
    floor: float = 0.02  # the probability that a player ignores that model and moves at random
    power: float = 1.0  # the exponent in φ(n) = n^power, the worth of having n dice
    error: float = 20.0  # the relative error allowed in a value, in percent, at 95% confidence
    discount: float = 0.9  # A simulation of n moves has the weight discount^n.
    cpu_batch_size = 1  # Play one game at a time, because one decision is already a large batch.

    # 1. The principle: the policy that NI assumes for every player.

    def principle(self, rules, observation):
        """Returns the probability [A] of each move: a softmax of minus its risk of losing a die."""
        p_true, p_exact = ni.fair_odds(rules, observation)
        calls = jnp.array([p_true[observation.bid], 1 - p_exact[observation.bid]])
        risk = jnp.concatenate([1 - p_true, calls])
        return jax.nn.softmax(-risk / self.temperature, where=observation.legal_action_mask)

    # 2. Inference: the prior in each round is fair dice. Bayes' rule updates it after every move.

    def start(self, rules):
        if rules.drops == "winner":
            raise ni.InputError("this example needs rules in which the loser drops a die")
        return ni.possible_hands(rules, rules.dice)[1]

    def start_round(self, rules, belief, observation):
        return ni.possible_hands(rules, observation.dice)[1]

    def observe(self, rules, belief, observation, action):
        """Updates the belief about the mover's hand: P(hand | move) ∝ P(hand) · P(move | hand)."""
        mover = observation.current_player
        hands, _ = ni.possible_hands(rules, observation.dice[mover])

        def likelihood(hand):
            prob = self.principle(rules, observation._replace(seat=mover, hand=hand))[action]
            return (1 - self.floor) * prob + self.floor / observation.legal_action_mask.sum()

        posterior = belief[mover] * jax.vmap(likelihood)(hands)
        return belief.at[mover].set(posterior / posterior.sum())

    # 3. The reward: a proxy for the probability of winning the game, which is unknown.

    def reward(self, dice):
        """Returns each seat's relative power [P]: ω_i = φ(n_i) / Σ_j φ(n_j), for n_i dice."""
        phi = jnp.where(dice > 0, dice ** float(self.power), 0)
        return phi / phi.sum()

    # 4. Simulation: sample hands from the belief, make a move, and play to the end of the round.

    def simulate(self, rules, belief, observation, action, key):
        """Returns NI's reward at the end of the round, and the number of moves after `action`."""
        hand_key, game_key, move_key = jax.random.split(key, 3)
        hands, _ = ni.possible_hands(rules, observation.dice)  # [P, H, F]
        dealt = hands[jnp.arange(rules.players), jax.random.categorical(hand_key, jnp.log(belief))]
        dealt = dealt.at[observation.seat].set(observation.hand)
        start = ni.deal(rules, observation, dealt, game_key)

        def round_goes_on(carry):
            state, _ = carry
            return (state.round == start.round) & ~state.terminated

        def next_move(carry):
            state, depth = carry
            probs = self.principle(rules, ni.observe(state, state.current_player))
            move = jax.random.categorical(jax.random.fold_in(move_key, depth), jnp.log(probs))
            return ni.step(rules, state, move), depth + 1

        end, depth = jax.lax.while_loop(
            round_goes_on, next_move, (ni.step(rules, start, action), 0)
        )
        return self.reward(end.dice)[observation.seat], depth

    # 5. The number of simulations: N ≥ 10000 · a² (1 - p) / (β² p). Here p is the mean reward, and
    # β is `error`.

    def simulations(self, rules):
        """Returns N, where a is the normal quantile for 95% confidence, 1.96.

        With `bound="literal"`, `ni.sample_size` would use the solution of erf(a) = 0.95 instead.
        """
        return ni.sample_size(p=1 / rules.players, error=self.error, confidence=0.95)

    # 6. Discounting: a longer simulation depends on more guessed moves, so it gets less weight.

    def values(self, rules, belief, observation, key):
        """Returns the value [A] of each move. Every move is simulated on the same sampled hands."""
        keys = jax.random.split(key, self.simulations(rules))

        def value(action):
            rewards, depths = jax.vmap(
                lambda key: self.simulate(rules, belief, observation, action, key)
            )(keys)
            return jnp.average(rewards, weights=float(self.discount) ** depths)

        values = jax.vmap(value)(jnp.arange(rules.num_actions))
        return jnp.where(observation.legal_action_mask, values, -jnp.inf)

    def act(self, rules, belief, observation, key):
        return jnp.argmax(self.values(rules, belief, observation, key))


if __name__ == "__main__":
    games = int(sys.argv[1]) if sys.argv[1:] else 200
    rules = ni.Rules.preset("classic", players=3, dice=2)
    played = ni.play_games(rules, [Naive(), "zi", "zi"], jax.random.key(0), jnp.arange(games))
    wins = jnp.sum(played.state.winner == played.seats[:, 0])
    print(f"It wins {wins} of {games} games against two ZI, at two dice each.")
