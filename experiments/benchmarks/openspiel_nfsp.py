"""OpenSpiel's NFSP with one die per player, using the settings of OpenSpiel's own example.

This is OpenSpiel's PyTorch version, which is over ten times as fast as its JAX version.
"""

import contextlib

import torch
from open_spiel.python import policy, rl_environment
from open_spiel.python.algorithms import exploitability
from open_spiel.python.pytorch import nfsp

import ni
from experiments.benchmarks.timing import Workload
from ni.interop import openspiel as dice


class _SelfPlay:
    def __init__(self, total_moves: int, seed: int):
        torch.set_num_threads(1)
        self.game = dice.load_game(ni.Rules.preset("openspiel", dice=1))
        self.environment = rl_environment.Environment(self.game)
        self.environment.seed(seed)
        self.agents = [
            nfsp.NFSP(
                seat,
                self.environment.observation_spec()["info_state"][0],
                self.game.num_distinct_actions(),
                hidden_layers_sizes=[128],
                reservoir_buffer_capacity=min(total_moves, 2 * 10**6),
                anticipatory_param=0.1,
                replay_buffer_capacity=min(total_moves, 2 * 10**5),
                epsilon_decay_duration=total_moves // 2,
                epsilon_start=0.06,
                epsilon_end=0.001,
                seed=2 * seed + seat,
            )
            for seat in (0, 1)
        ]

    def play(self, moves: int) -> int:
        """Plays whole games until at least `moves` moves are made. Returns the number made."""
        moves_played = 0
        while moves_played < moves:
            step = self.environment.reset()
            while not step.last():
                mover = self.agents[step.observations["current_player"]]
                step = self.environment.step([mover.step(step).action])
                moves_played += 1
            for agent in self.agents:
                agent.step(step)
        return moves_played

    def exploitability(self) -> float:
        table = policy.TabularPolicy(self.game)
        with contextlib.ExitStack() as stack:
            for agent in self.agents:
                stack.enter_context(agent.temp_mode_as(nfsp.MODE.AVERAGE_POLICY))
            for row, state in zip(table.action_probability_array, table.states, strict=True):
                self.environment.set_state(state)
                mover = self.agents[state.current_player()]
                row[:] = mover.step(self.environment.get_time_step(), is_evaluation=True).probs
        return float(exploitability.exploitability(self.game, table))


def training(moves: int, total_moves: int) -> Workload:
    """Returns a workload in which each call continues the training of the previous call."""
    learner = _SelfPlay(total_moves, 0)
    return lambda seed: learner.play(moves)


def exploitability_after(moves: int, seed: int) -> float:
    learner = _SelfPlay(moves, seed)
    learner.play(moves)
    return learner.exploitability()
