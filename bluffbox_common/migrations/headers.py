"""Migrates the headers of `.npz` archives."""

from typing import Any

from bluffbox_common.specs import Spec

Header = dict[str, Any]
_BASELINES = {"mmd": "ni.learners.mmd.MMD", "nfsp": "ni.learners.nfsp.NFSP"}


def migrated(kind: str, version: int, header: Header) -> Header:
    if kind == "learner" and version < 2:
        # Version 1 stored neither the options' values nor a record of how the agent played.
        header = header | {"options": {}, "play": None}
    if kind == "learner" and version < 3 and "learner" in header:
        return header | {"learner": _with_import_path(str(header["learner"]))}
    if kind == "player" and version < 2 and header.get("learner") == "network":
        rewards = {"box_reward": 1, "win_reward": 0, "loss_reward": 0, "tie_reward": 0}
        return header | {"model": "perceptron", "chain_features": True, **rewards}
    if kind == "strategy" and version < 3:
        return header | {"rules": _with_calza_named(dict(header["rules"]))}
    return header


def _with_import_path(learner: str) -> str:
    """Replaces the short name under which a built-in learner was stored by its import path."""
    spec = Spec.parse(learner, _BASELINES)
    return spec.renamed(_BASELINES[spec.built_in]).text if spec.built_in else learner


def _with_calza_named(rules: Header) -> Header:
    """Restores `calza` in the rules of a single round, where older files stored it as `spot_on`.

    Such rules are recognised by their order of bids, which only `perudo` has.
    """
    is_perudo = (rules.get("exact"), rules.get("order")) == ("spot_on", "wild_above")
    return rules | {"exact": "calza"} if is_perudo and rules.get("one_round") else rules
