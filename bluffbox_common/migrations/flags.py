"""Migrates a run's settings, which `config.flags` and a checkpoint's header hold."""

import re
from collections.abc import Mapping
from pathlib import Path

from bluffbox_common.specs import Spec

Flags = dict[str, str]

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
_AGENTS_BY_DEFAULT = {"dice_tournament": "agents=ni,zi,zi,zi", "dice_exploit": "agent=ni"}
# The values that a perceptron used before these settings existed.
_PERCEPTRON = {"chain_features": "true", "box_reward": "1.0"} | dict.fromkeys(
    ("win_reward", "loss_reward", "tie_reward"), "0.0"
)
_UNSPLIT_AXES = "agents|opponents|dice|bids|lines|hand"


def migrated(command: str, version: int, stored: Mapping[str, str]) -> Flags:
    """Returns current flags with the meaning that the `stored` flags had when they were written."""
    flags = dict(stored)
    if version < 2:
        flags = _from_version_1(command, flags)
    if version < 3 and command == "sweep" and flags.get("swept", "boxes_train") == "boxes_train":
        flags = _with_loss_reward(flags)
    if version < 3:
        flags = _with_logit_scale(command, flags)
    return flags


def _with_logit_scale(command: str, flags: Flags) -> Flags:
    """Sets `logit_scale=0.7`, the fixed factor on the `selfplay` logits where older fits began."""
    if command == "dice_fit" and flags.get("model") == "policy":
        return {"logit_scale": "0.7"} | flags
    fixed = flags.get("set", "")
    if flags.get("swept") == "dice_fit" and re.search(r"(?i)(^|;)\s*-*model\s*=\s*policy", fixed):
        return flags | {"set": f"{fixed}; logit_scale=0.7"}
    return flags


def _with_loss_reward(sweep: Flags) -> Flags:
    """Gives a sweep the old default of `loss_reward`, which did not depend on `win_reward`.

    A single run needs no migration, because it stored the value.
    """
    grid, fixed = (
        dict(re.findall(r"(?:^|;)\s*-*(\w+)\s*=\s*([^;]*)", sweep.get(name, "").replace("-", "_")))
        for name in ("grid", "set")
    )
    if "win_reward" not in grid | fixed or "loss_reward" in grid | fixed:
        return sweep
    if grid.keys() & {"board", "learner", "model", "start"} or "start" in fixed:
        return sweep  # No single value is right for all of the sweep's runs.
    board, learner, model = (
        fixed.get(n, "").strip().lower() for n in ("board", "learner", "model")
    )
    if learner == "network":
        loss = 0 if model == "perceptron" else -5
    else:
        loss = -2 if set(re.findall("[0-9]+", board)) <= {"2"} else 0
    return sweep | {"set": f"{sweep.get('set', '')}; loss_reward={loss}".lstrip("; ")}


def _from_version_1(command: str, flags: Flags) -> Flags:
    if command == "boxes_train":
        return _boxes_training(flags)
    if command == "study":
        return {"ni_principles": "wide"} | flags
    # This flag set the principles of every NI that did not name its own. Before the flag existed,
    # NI had only `wide`.
    principles = flags.pop("ni_principles", "wide")
    if command == "sweep":
        return _sweep(flags, principles)
    for name in _AGENT_FLAGS.get(command, ()) if flags.get("game") != "boxes" else ():
        if name in flags:
            flags[name] = _agents(command, flags, flags[name], principles)
    return flags


def _boxes_training(flags: Flags) -> Flags:
    """Sets version 1's defaults: a network is a perceptron, and no game is judged by stage."""
    flags = {"judged": "0"} | flags
    if flags.get("learner") != "network":
        return flags | {"model": "auto"}
    if flags.setdefault("model", "perceptron") != "perceptron":
        return flags
    return flags | {n: old for n, old in _PERCEPTRON.items() if flags.get(n, "auto") == "auto"}


def _sweep(flags: Flags, principles: str) -> Flags:
    """Migrates the agents in a sweep's settings in the same way as those of a single run."""
    command = flags.get("swept", "")
    texts = {"grid": _with_commas_kept(flags.get("grid", "")), "set": flags.get("set", "")}
    agent_flag = rf"((?:^|;)\s*-*(?:{'|'.join(_AGENT_FLAGS.get(command, ['$^']))})\s*=)([^;]*)"
    if principles != "fitted" and "ni.principles" not in "".join(texts.values()):
        if command in _AGENTS_BY_DEFAULT and not re.search(agent_flag, ";".join(texts.values())):
            texts["set"] += f"; {_AGENTS_BY_DEFAULT[command]}"

        def rewritten(match: re.Match[str]) -> str:
            values = (_agents(command, {}, value, principles) for value in match[2].split("|"))
            return match[1] + "|".join(values)

        texts = {name: re.sub(agent_flag, rewritten, text) for name, text in texts.items()}
    return flags | {name: text for name, text in texts.items() if text}


def _agents(command: str, flags: Flags, listed: str, principles: str) -> str:
    seats = [seat.strip() for seat in listed.split(",")]
    # A league merges players that have equal labels.
    may_label = command != "league" or len(set(seats)) == len(seats)
    return ",".join(_seat(command, flags, seat, principles, may_label) for seat in seats)


def _with_principles(text: str, principles: str, may_label: bool) -> str:
    """Adds `principles` to an NI, with a label that keeps the name used in the run's result."""
    spec = Spec.parse(text, ["ni"])
    if principles == "fitted" or not spec.built_in or spec.has("principles"):
        return text
    label = f"{text}=" if may_label and text == spec.name else ""
    return label + spec.with_option("principles", principles).text


def _with_commas_kept(grid: str) -> str:
    """Adds a final `|` to each grid axis whose commas are part of one value, so it stays whole."""
    axis = rf"((?:^|;)\s*-*(?:{_UNSPLIT_AXES})\s*=[^;|,]*,[^;|]*)(?=;|$)"
    return re.sub(axis, r"\1|", grid)


def _seat(command: str, flags: Flags, text: str, principles: str, may_label: bool) -> str:
    """Rewrites an agent, or the pool of one of `dice_train`'s opponents."""
    is_pool = command == "dice_train" and not Path(text).exists()
    members = re.split(r"\+(?![0-9.]+(?:$|[:+]))", text) if is_pool else [text]
    members = [_with_principles(_agent(command, flags, m), principles, may_label) for m in members]
    specs = [Spec.parse(member, ()) for member in members]
    if not any(spec.label for spec in specs[1:]):
        return "+".join(members)
    # `zi+B=ei` can now be read as one agent with a label, so every member gets its own label.
    return "+".join(s.text if s.label else f"{_label(s)}={s.text}" for s in specs)


def _agent(command: str, flags: Flags, text: str) -> str:
    if flags.get("series", "1") == "1" and not flags.get("earlier"):
        # `learn` had no effect in such a run, and is now rejected there.
        text = re.sub(r"(?i)((?:^|=)\s*ni\b.*?):\s*learn\s*=\s*(true|1)", r"\1", text)
    spec = Spec.parse(text, ())
    path = Path(spec.name)
    is_strategy = spec.is_saved and (
        path.name == "strategy.npz" or (path / "strategy.npz").exists()
    )
    # `equilibrium` played the rounds that a saved strategy lacked.
    if is_strategy and command != "dice_exploit":
        return f"{_label(spec)}=equilibrium:strategy={path}"
    return text


def _label(spec: Spec) -> str:
    return spec.label or re.sub("[=:]", "_", Path(spec.name).name)
