"""Migrates a checkpoint's arrays, which are named by their paths in the state of its loop."""

import numpy as np

from bluffbox_common.storage import Archive

Arrays = dict[str, np.ndarray]
_BOXES_COLUMNS = (
    *("win_rate_against_chains", "loss", "optimal_move_rate", "state_coverage"),
    *("worst_case_first", "worst_case_second", "win_rate_against_opponent"),
)
_CURVE_GAMES = 512  # Version 1 counted the actor-critic's wins out of this many games.


def migrated(command: str, archive: Archive, fresh: Arrays) -> Arrays | None:
    """Returns the arrays that the archive lacks or holds in an older form.

    Args:
        command: The command that wrote the run.
        archive: The run's checkpoint.
        fresh: The loop's initial state in the current release.

    Returns:
        Those arrays in the current form, or None if the run must start again.
    """
    if archive.version >= 3:
        return {}
    # Up to version 2, an environment with opponents had no deferred rewards, and a Q-table counted
    # forfeits only if it had an opponent.
    zeros = {
        name: np.zeros_like(array)
        for name, array in fresh.items()
        if name.endswith((".deferred_rewards", ".forfeits")) and not archive.has(name)
    }
    arrays = {} if archive.version == 2 else _from_version_1(command, archive, fresh)
    return None if arrays is None else arrays | zeros | _with_blind_bidder(archive, fresh)


def _with_blind_bidder(archive: Archive, fresh: Arrays) -> Arrays:
    """Adds the `BlindBidder` to the belief of an NI whose opponent model is a policy.

    The belief is a distribution over hands and principles (models of how an opponent plays). Older
    versions lack this last principle, so it starts with probability zero.
    """
    beliefs = (name for name in fresh if name.endswith(".joint") and archive.has(name))
    stored = {name: archive.array(name, None, np.float32) for name in beliefs}
    return {
        name: np.concatenate([joint, np.zeros_like(joint[..., :1])], -1)
        for name, joint in stored.items()
        if joint.ndim and fresh[name].shape == (*joint.shape[:-1], joint.shape[-1] + 1)
    }


def _from_version_1(command: str, archive: Archive, fresh: Arrays) -> Arrays | None:
    missing = {name: array for name, array in fresh.items() if not archive.has(name)}
    if command == "league":  # Its earliest checkpoints did not count draws.
        tally = archive.array("state.", None, np.float64)
        return {} if tally.shape == fresh["state."].shape else None
    if command == "dice_tournament":  # It did not count wins by seat, so that count starts now.
        return {"state.by_seat": missing["state.by_seat"]} if "state.by_seat" in missing else {}
    if command == "dice_exploit":  # It did not keep two halves of its samples apart.
        return None if missing else {}
    # It made one pass over the rounds, with one attempt at each. That is a special case of the
    # current state.
    if command == "dice_solve":
        return missing | {"state.quick_sweeps": np.array(0)}
    if command == "dice_train" and archive.has("state.curve"):
        return missing | _curve_by_name(archive, len(fresh["state.curve.win_rate"]))
    if command == "boxes_train" and archive.has("state.curve"):
        done = {"state.learner.batches": np.array(archive.header["done"], np.int32)}
        return missing | done | _boxes_curve_by_name(archive, fresh)
    return {}


def _boxes_curve_by_name(archive: Archive, fresh: Arrays) -> Arrays:
    """Splits the learning curve of a Q-table or a network from one array into named columns."""
    names = [
        name for name in (f"state.curve.{column}" for column in _BOXES_COLUMNS) if name in fresh
    ]
    curve = archive.array("state.curve", (len(fresh[names[0]]), len(names)), np.float64)
    return dict(zip(names, curve.T.copy(), strict=True))


def _curve_by_name(archive: Archive, points: int) -> Arrays:
    """Splits the actor-critic's learning curve from one array into named columns."""
    wins, entropy, loss = archive.array("state.curve", (points, 3), np.float64).T.copy()
    curve = {"win_rate": wins / _CURVE_GAMES, "entropy": entropy, "loss": loss}
    return {f"state.curve.{name}": column for name, column in curve.items()}
