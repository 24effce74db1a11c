"""A state as plain text, for `print`."""

from typing import Any

import numpy as np

from ni.game.ladder import ladder


def caption(state: Any) -> str:
    """Returns a title with the round's number, and the standing bid or how the game ended."""
    quantity, face = np.asarray(state.claim)
    title = f"seat {state.bidder} bids {quantity}x{face}" if quantity else "no bid yet"
    if state.terminated:
        title = "ended by an illegal move" if state.illegal else f"seat {state.winner} wins"
    return f"Round {state.round + 1}: {title}{' (palifico)' if state.palifico else ''}"


def shown_hands(state: Any) -> np.ndarray:
    """Returns the hands [P, F] to display. Hands rolled after the game's last call are zeros."""
    return np.asarray(state.hands) * (not state.terminated or state.bid >= 0)


def table(state: Any) -> str:
    """Returns one `State` with a row for each seat. `>` marks the player to move."""
    bids, bidders = ladder(state.rules), np.asarray(state.bidders)
    names = np.array([f"{q}x{face + 1}" for q, face in zip(bids.quantity, bids.face, strict=True)])
    width = max(2 * max(state.rules.dice) - 1, len("hand"))
    rows = [caption(state), f"  seat  dice  {'hand':{width}}  bids"]
    for seat, (hand, dice) in enumerate(zip(shown_hands(state), state.dice.tolist(), strict=True)):
        marker = ">" if seat == state.current_player and not state.terminated else " "
        faces = " ".join(map(str, np.repeat(np.arange(len(hand)) + 1, hand)))
        seat_bids = " ".join(names[bidders == seat])
        rows.append(f"{marker} {seat:<4}  {dice:<4}  {faces:{width}}  {seat_bids}".rstrip())
    return "\n".join(rows)
