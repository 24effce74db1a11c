"""Naive Intelligence in one file, to copy and edit.

NI infers its opponents' dice from their bids. It then simulates the rest of the round after each of
its moves, and makes the move with the best mean reward. `ni.NI` is a faster form, which also
infers each opponent's principle, and by default has no discount.

    python examples/naive_intelligence.py [GAMES]
    bluffbox dice_tournament --agents=examples.naive_intelligence.Naive:power=2,zi,zi --dice=2

Shapes: P players, H possible hands, F faces, and A actions. The actions are the bids in rising
order, then the call that the last bid is false, and then the call that it is exact.
"""

import dataclasses
import sys

import jax
import jax.numpy as jnp

import ni


@dataclasses.dataclass(frozen=True)
class Naive(ni.Agent):
    """Its memory is its belief [P, H]: for each seat, the chance of each hand."""

    temperature: float = 0.1  # the noise in its model of a player
    floor: float = 0.02  # the chance that a move ignores that model
    power: float = 1.0  # in φ(n) = n^power
    error: float = 20.0  # the relative error of a value, in percent, at 95% confidence
    discount: float = 0.9  # for each move of a simulation
    games_at_once = 1  # One decision is a large batch already.

    # 1. The principle: how NI assumes that every player responds.

    def principle(self, rules, observation):
        """Returns the chance [A] of each move. The less it risks a die, the likelier it is."""
        true, exact = ni.fair_odds(rules, observation)
        calls = jnp.array([true[observation.bid], 1 - exact[observation.bid]])
        risk = jnp.concatenate([1 - true, calls])
        return jax.nn.softmax(-risk / self.temperature, where=observation.legal_action_mask)

    # 2. Inference: each round starts from fair dice, and each move is evidence for Bayes' rule.

    def start(self, rules):
        if rules.drops == "winner":
            raise ni.InputError("this example's reward is for rules in which the loser drops a die")
        return ni.possible_hands(rules, rules.dice)[1]

    def start_round(self, rules, belief, observation):
        return ni.possible_hands(rules, observation.dice)[1]

    def observe(self, rules, belief, observation, action):
        """P(hand | move) ∝ P(hand) · P(move | hand), for the player who moves."""
        mover = observation.current_player
        hands, _ = ni.possible_hands(rules, observation.dice[mover])

        def likelihood(hand):
            chance = self.principle(rules, observation._replace(seat=mover, hand=hand))[action]
            return (1 - self.floor) * chance + self.floor / observation.legal_action_mask.sum()

        posterior = belief[mover] * jax.vmap(likelihood)(hands)
        return belief.at[mover].set(posterior / posterior.sum())

    # 3. The reward, which stands in for the unknown chance of winning the game.

    def reward(self, dice):
        """Returns each seat's relative power [P]: ω_i = φ(n_i) / Σ_j φ(n_j)."""
        phi = jnp.where(dice > 0, dice ** float(self.power), 0)
        return phi / phi.sum()

    # 4. Simulation: deal hands from the belief, make a move, and play the round out.

    def simulate(self, rules, belief, observation, action, key):
        """Returns NI's reward at the end of the round, and the moves that followed `action`."""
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
            chances = self.principle(rules, ni.observe(state, state.current_player))
            move = jax.random.categorical(jax.random.fold_in(move_key, depth), jnp.log(chances))
            return ni.step(rules, state, move), depth + 1

        end, depth = jax.lax.while_loop(
            round_goes_on, next_move, (ni.step(rules, start, action), 0)
        )
        return self.reward(end.dice)[observation.seat], depth

    # 5. How many simulations: N ≥ 10000 · a² (1 - p) / (β² p), for a mean reward p.

    def simulations(self, rules):
        """Here a is the normal quantile, 1.96. With `bound="literal"` it solves erf(a) = 0.95."""
        return ni.sample_size(p=1 / rules.players, error=self.error, confidence=0.95)

    # 6. Discounting: a deeper simulation rests on more guesses, so it has less weight in the mean.

    def values(self, rules, belief, observation, key):
        """Returns the value [A] of each move. All the moves are tried on the same deals."""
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
    print(f"It wins {wins} of {games} games against two ZI, at two dice each. Par is a third.")
