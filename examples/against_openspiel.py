"""Plays our agents against OpenSpiel's search bots, which use 1,000 simulations per move.

python examples/against_openspiel.py GAMES [AGENT]  NI or an agent against IS-MCTS, at 2 x 5 dice
python examples/against_openspiel.py GAMES PLAYER   a boxes_train run against MCTS

The first command plays Liar's Dice, where NI is Naive Intelligence and IS-MCTS is information-set
Monte Carlo tree search. The second plays Dots and Boxes. The two sides swap seats after each game.
"""

import sys
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts, mcts
from scipy.stats import binomtest

import ni
import qlearn
from ni.interop import openspiel as dice
from qlearn.interop import openspiel as boxes

random = np.random.RandomState(0)


def reroll(state, player):
    """Returns a copy of `state` in which the opponent's dice are rolled again.

    IS-MCTS must sample states that are consistent with what `player` has seen. OpenSpiel's game
    does not provide such a sampler.
    """
    world = state.get_game().new_initial_state()
    for n, action in enumerate(state.history()):
        world.apply_action(random.randint(6) if n < 10 and n // 5 != player else action)
    return world


name = sys.argv[2] if len(sys.argv) > 2 else "ni"
if Path(name, "player.npz").exists() or name.endswith("player.npz"):
    player = qlearn.load_player(name)
    game, ours = boxes.load_game(player.board), boxes.Bot(player)
    theirs = pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, 0), 2, 1000, 1000, True, 0, False
    )
else:
    game = dice.load_game(ni.Rules.preset("openspiel"))
    ours, best = dice.Bot(game, name), ismcts.ISMCTSFinalPolicyType.MAX_VISIT_COUNT
    theirs = ismcts.ISMCTSBot(
        game, mcts.RandomRolloutEvaluator(1, random), 2, 1000, -1, random, final_policy_type=best
    )
    theirs.set_resampler(reroll)

games, wins = int(sys.argv[1]), 0
for number in range(games):
    state, seat = game.new_initial_state(), number % 2
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(random.randint(6))
        else:
            state.apply_action((ours if state.current_player() == seat else theirs).step(state))
    wins += state.returns()[seat] > 0
low, high = binomtest(wins, games).proportion_ci(method="wilson")
print(f"We won {wins} of {games}: {wins / games:.1%} ({low:.1%} to {high:.1%})")
