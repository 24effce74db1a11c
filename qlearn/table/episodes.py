"""Playing a batch of G games on a frozen table, and what the players then remember of them.

A batch is kept as its positions [L + 1, G] alone, as whatever else the loop carried would slow it
down. With a folding, the board is turned before each move to match its row.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bluffbox_common.pytrees import Tree
from qlearn.core import game
from qlearn.core.board import box_sides, symmetries
from qlearn.players.training import reply
from qlearn.table import exploration, layout
from qlearn.table.exploration import Rule
from qlearn.table.settings import Settings
from qlearn.table.update import Memory, QTable


class Luck(NamedTuple):
    """A batch's random numbers [L, G], and against a fixed opponent its keys and the seats [G]."""

    uniform: Array
    keys: Array | None = None
    learner_seat: Array | None = None


def play(
    settings: Settings, method: str | Rule, table: QTable, progress: Array, luck: Luck
) -> tuple[Array, Array]:
    """Returns the positions, `progress` of the way into a phase, and any forfeits [G]."""
    board, fold, opponent = settings.board, settings.fold, settings.opponent
    at_ply = np.array([math.comb(board.lines, ply) for ply in range(board.lines)])
    at_ply = -(-at_ply // (1 if fold is None else len(symmetries(board))))
    crowds = np.maximum(settings.batch_size // at_ply, 1).astype(np.int32)

    def own_lines(positions: Array, uniform: Array, crowd: Array) -> tuple[Array, Array]:
        rows, drawn = layout.locate(fold, positions)
        choose = jax.vmap(lambda *one: _choose(settings, method, table, progress, crowd, *one))
        return drawn, choose(rows, drawn, uniform)

    def self_play(positions: Array, ply: tuple[Array, Array]) -> tuple[Array, Array]:
        return _with_line(*own_lines(positions, *ply)), positions

    if opponent is None:
        empty = jnp.zeros_like(luck.uniform[0], jnp.uint32)
        last, before = lax.scan(self_play, empty, (luck.uniform, crowds))
        return jnp.concatenate([before, last[None]]), jnp.zeros_like(last, bool)

    def opposed(states: game.State, ply: Tree) -> tuple[game.State, tuple[Array, Array]]:
        """The opponent sees the real board, so lines are turned to it and back."""
        uniform, keys, crowd = ply
        positions, theirs = (
            states.drawn[:, 0],
            jnp.asarray(states.current_player != luck.learner_seat),
        )
        drawn, lines = own_lines(positions, uniform, crowd)
        turn = 0 if fold is None else fold.place[positions] & 7
        replies, forfeits = jax.vmap(reply, (None, 0, 0, 0))(opponent, states, theirs, keys)
        lines = jnp.where(theirs, jnp.asarray(np.argsort(symmetries(board)))[turn, replies], lines)
        real_lines = jnp.asarray(symmetries(board))[turn, lines]
        states = jax.vmap(lambda state, line: game.step(board, state, line))(states, real_lines)
        return states, (_with_line(drawn, lines), forfeits)

    start = jax.vmap(lambda _: game.init(board))(luck.uniform[0])
    plies: Tree = lax.scan(opposed, start, (luck.uniform, luck.keys, crowds))[1]
    after, forfeits = plies
    return jnp.pad(after, ((1, 0), (0, 0))), forfeits.any(0)


def remember(settings: Settings, positions: Array, learner_seat: Array | None = None) -> Memory:
    """Returns the memories of the games. With a `learner_seat` [G], they are that player's."""
    rows, drawn = layout.locate(settings.fold, positions)
    action = 31 - lax.clz(positions[1:] ^ drawn[:-1]).astype(jnp.int32)
    masks = [game.pack(settings.board, sides)[0] for sides in box_sides(settings.board)]
    complete = sum((positions & mask == mask for mask in masks), jnp.int32(0))
    boxes = complete[1:] - complete[:-1]
    player, lead = [jnp.zeros_like(boxes[0])], jnp.int32(0)  # The mover's boxes less the other's.
    for won in boxes:
        player.append(player[-1] ^ (won == 0))
        lead = jnp.where(won > 0, lead + won, -lead)
    goes_on = np.arange(len(boxes))[:, None] < len(boxes) - 1
    memory = Memory(
        player=jnp.stack(player[:-1]),
        state=rows[:-1],
        action=action,
        next_state=rows[1:],
        next_drawn=drawn[1:],
        next_action=jnp.roll(action, -1, 0),
        reward=jnp.float32(settings.box_reward * boxes),
        sign=jnp.float32(goes_on * (2 * (boxes > 0) - 1)),
        side=jnp.zeros_like(action),
    )
    if learner_seat is None:
        return memory._replace(reward=memory.reward.at[-1].add(_result(settings, lead)))
    own = memory.player == learner_seat
    reward = jnp.where(own, memory.reward, -memory.reward)
    reward = reward.at[-1].add(_result(settings, jnp.where(own[-1], lead, -lead)))
    return _through_replies(memory._replace(reward=reward, sign=jnp.abs(memory.sign)), own)


def _through_replies(memory: Memory, own: Array) -> Memory:
    """Makes each move lead to the learner's next turn, with the rewards on the way summed."""

    def back(later: Memory, ply: tuple[Memory, Array]) -> tuple[Memory, Memory]:
        move, reply_follows = ply
        joined = later._replace(
            player=move.player,
            state=move.state,
            action=move.action,
            reward=move.reward + later.reward,
        )
        move = jax.tree.map(lambda a, b: jnp.where(reply_follows, a, b), joined, move)
        return move, move

    reply_follows = jnp.pad(~own[1:], ((0, 1), (0, 0)))
    last = jax.tree.map(lambda field: field[-1], memory)
    return lax.scan(back, last, (memory, reply_follows), reverse=True)[1]


def _choose(
    settings: Settings,
    method: str | Rule,
    table: QTable,
    progress: Array,
    crowd: Array,
    row: Array,
    drawn: Array,
    uniform: Array,
) -> Array:
    if method == "random":
        return game.random_line(settings.board, drawn[None], uniform)
    free = game.free_lines(settings.board, drawn[None])
    if table.q.ndim == 3:  # Double Q-learning plays by both its tables.
        q, visits = table.q[:, row].mean(0), table.visits[:, row].sum(0)
    else:
        q, visits = game.at(table.q, row), game.at(table.visits, row)
    if callable(method):
        weights = exploration.own_rule(method, exploration.Situation(q, visits, free, progress))
    elif method == "least_visited":
        weights = exploration.least_visited(visits, free, crowd)
    elif method == "mitchell":
        log_k = (1 - progress) * jnp.log(settings.k_start) + progress * jnp.log(settings.k_end)
        weights = exploration.mitchell(q, free, log_k)
    elif method == "epsilon_greedy":
        epsilon = (1 - progress) * settings.epsilon + progress * settings.epsilon_end
        weights = exploration.epsilon_greedy(q, free, epsilon)
    else:
        weights = exploration.greedy(q, free)
    return exploration.pick(weights, uniform)


def _with_line(drawn: Array, line: Array) -> Array:
    return drawn | jnp.uint32(1) << line.astype(jnp.uint32)


def _result(settings: Settings, lead: Array) -> Array:
    result = jnp.where(lead > 0, settings.win_reward, settings.loss_reward)
    return jnp.where(lead == 0, settings.tie_reward, result)
