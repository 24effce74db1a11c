"""A run's settings, as `config.flags` and a checkpoint's header hold them."""

import re
from collections.abc import Mapping
from pathlib import Path

from bluffbox_common.specs import Spec

Flags = dict[str, str]

_WITH_NI = (
    *("dice_tournament", "dice_play", "dice_advise", "dice_train", "dice_fit", "dice_exploit"),
    *("compare", "league", "sweep", "study", "demo", "benchmark"),
)
# The flags that name agents of Liar's Dice.
_AGENT_FLAGS = {
    "dice_tournament": ("agents",),
    "dice_play": ("agents",),
    "dice_advise": ("agent",),
    "dice_train": ("opponents",),
    "dice_fit": ("agent",),
    "dice_exploit": ("agent",),
    "compare": ("players", "against"),
    "league": ("players",),
}
_UNSPLIT_AXES = "agents|opponents|dice|bids|lines|hand"


def migrated(command: str, version: int, stored: Mapping[str, str]) -> Flags:
    """Returns flags that mean today what the `stored` ones meant when they were written."""
    flags = dict(stored)
    if version >= 2:
        return flags
    flags = _defaults_of_version_1(command) | flags
    if command == "sweep" and "grid" in flags:
        flags["grid"] = _with_commas_kept(flags["grid"])
    for name in _AGENT_FLAGS.get(command, ()) if flags.get("game") != "boxes" else ():
        if name in flags:
            seats = flags[name].split(",")
            flags[name] = ",".join(_seat(command, flags, seat) for seat in seats)
    return flags


def _defaults_of_version_1(command: str) -> Flags:
    """Returns how a run behaved that was stored before each of these flags existed."""
    if command == "boxes_train":
        return {"model": "perceptron", "judged": "0"}
    return {"ni_principles": "wide"} if command in _WITH_NI else {}


def _with_commas_kept(grid: str) -> str:
    """A comma did not separate the values of some axes. Today a closing | says that."""
    axis = rf"((?:^|;)\s*-*(?:{_UNSPLIT_AXES})\s*=[^;|,]*,[^;|]*)(?=;|$)"
    return re.sub(axis, r"\1|", grid)


def _seat(command: str, flags: Flags, text: str) -> str:
    """Rewrites an agent, or the pool of one of `dice_train`'s opponents."""
    is_pool = command == "dice_train" and not Path(text).exists()
    members = re.split(r"\+(?![0-9.]+(?:$|[:+]))", text) if is_pool else [text]
    members = [_agent(command, flags, member) for member in members]
    specs = [Spec.parse(member, ()) for member in members]
    if not any(spec.label for spec in specs[1:]):
        return "+".join(members)
    # Today `zi+B=ei` could be one label, so every member gets its own.
    return "+".join(s.text if s.label else f"{_label(s)}={s.text}" for s in specs)


def _agent(command: str, flags: Flags, text: str) -> str:
    if flags.get("series", "1") == "1" and not flags.get("earlier"):
        # The option had no effect there, and is now refused.
        text = re.sub(r"(?i)((?:^|=)\s*ni\b.*?):\s*learn\s*=\s*(true|1)", r"\1", text)
    spec = Spec.parse(text, ())
    path = Path(spec.name)
    is_strategy = spec.is_saved and (
        path.name == "strategy.npz" or (path / "strategy.npz").exists()
    )
    if is_strategy and command != "dice_exploit":  # The equilibrium played the rounds it lacked.
        return f"{_label(spec)}=equilibrium:strategy={path}"
    return text


def _label(spec: Spec) -> str:
    return spec.label or re.sub("[=:]", "_", Path(spec.name).name)
