"""Two ways to write your own Liar's Dice agent: as a JAX class, and as a plain Python function.

bluffbox dice_tournament --agents=examples.custom_agent.Cautious,examples.custom_agent.honest,zi
"""

import dataclasses

import jax
import jax.numpy as jnp

import ni


@dataclasses.dataclass(frozen=True)
class Cautious(ni.Agent):
    """Calls liar if the bid claims more than `share` of all dice. Otherwise it raises minimally."""

    share: float = 0.4

    def act(self, rules, memory, observation, key):
        quantity = jnp.asarray(ni.bid_ladder(rules).quantity)[observation.bid]
        calls_liar = (observation.bid >= 0) & (quantity > self.share * observation.dice.sum())
        return jnp.where(calls_liar, rules.liar_action, jnp.argmax(observation.legal_action_mask))


def honest(turn):
    """Bids on its most common face, up to the expected count of that face. Then it calls liar."""
    unseen = sum(turn.dice) - len(turn.hand)
    best = max(range(2, turn.rules.faces + 1), key=turn.hand.count)
    for move in turn.legal:
        if move.face == best and move.quantity <= turn.hand.count(best) + unseen / 3:
            return move
    return "liar" if turn.bid else turn.legal[0]


if __name__ == "__main__":
    rules, agents = ni.Rules.preset(players=3, dice=3), [Cautious(), ni.PythonBot(honest), "zi"]
    games = ni.play_games(rules, agents, jax.random.key(0), jnp.arange(90))
    print("Wins:", jnp.sum(games.seats == games.state.winner[:, None], axis=0))
