"""The headers of `.npz` archives."""

from typing import Any

Header = dict[str, Any]


def migrated(kind: str, version: int, header: Header) -> Header:
    if kind == "learner" and version < 2:
        # It has neither the options' values nor a record of how its agent played.
        return header | {"options": {}, "play": None}
    if kind == "player" and version < 2 and header.get("learner") == "network":
        rewards = {"box_reward": 1, "win_reward": 0, "loss_reward": 0, "tie_reward": 0}
        return header | {"model": "perceptron", "chain_features": True, **rewards}
    if kind == "strategy" and version < 3:
        return header | {"rules": _with_calza_named(dict(header["rules"]))}
    return header


def _with_calza_named(rules: Header) -> Header:
    """A single round called every exact call spot-on. Only `perudo` has this order of bids."""
    is_perudo = (rules.get("exact"), rules.get("order")) == ("spot_on", "wild_above")
    return rules | {"exact": "calza"} if is_perudo and rules.get("one_round") else rules
