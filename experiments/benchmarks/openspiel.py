"""The benchmarks' workloads in OpenSpiel. They all run on one core."""

import pyspiel
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import tabular_qlearner

import ni
import qlearn
from experiments.benchmarks.timing import Workload
from ni.interop import openspiel as dice
from qlearn.interop import openspiel as boxes


def q_learning(games: int) -> Workload:
    environment = rl_environment.Environment(boxes.load_game(qlearn.Board()))
    lines = qlearn.Board().lines
    agents = [
        tabular_qlearner.QLearner(n, lines, step_size=0.2, discount_factor=0.8) for n in (0, 1)
    ]

    def work(seed: int) -> float:
        for _ in range(games):
            step = environment.reset()
            while not step.last():
                mover = agents[step.observations["current_player"]]
                step = environment.step([mover.step(step).action])
            for agent in agents:
                agent.step(step)
        return games

    return work


def random_boxes(board: qlearn.Board, games: int) -> Workload:
    """Plays random games in C++: an MCTS of one simulation runs `games` rollouts from its root."""
    game = boxes.load_game(board)

    def work(seed: int) -> float:
        rollouts = pyspiel.RandomRolloutEvaluator(games, seed)
        bot = pyspiel.MCTSBot(game, rollouts, 2, 1, 1000, False, seed, False)
        return games * bot.mcts_search(game.new_initial_state()).explore_count

    return work


def random_rounds(rounds: int) -> Workload:
    game = dice.load_game(ni.Rules.preset("openspiel"))

    def work(seed: int) -> float:
        bots = [pyspiel.make_uniform_random_bot(n, seed ^ n) for n in (0, 1)]
        played = (
            pyspiel.evaluate_bots(game.new_initial_state(), bots, seed ^ n) for n in range(rounds)
        )
        return sum(abs(returns[0]) for returns in played)

    return work


def cfr_plus() -> Workload:
    solver = pyspiel.CFRPlusSolver(dice.load_game(ni.Rules.preset("openspiel", dice=1)))

    def work(seed: int) -> float:
        solver.evaluate_and_update_policy()
        return 1

    return work
