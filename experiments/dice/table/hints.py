"""Advice as a result, a table and a plot."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from experiments.output import charts, terminal, tidy
from experiments.runs.stored import Result
from ni.game.notation import Move, spoken
from ni.game.rules import Rules
from ni.play.advice import Advice, Mix, advise, mix_of
from ni.play.seat import Seat

MOST_NAMED = 4  # of the moves in a toss-up
BEST_FEW, MOST_DETAILED = 3, 8  # moves in a table
PLAIN_GAP = 0.02  # between two risks, beyond which a reader takes one move to be the safer


def advice_of(seat: Seat, names: Sequence[str]) -> Result:
    advice = advise(seat)
    found = advice._asdict() | {
        "options": [option._asdict() for option in advice.options],
        "opponents": [one._asdict() | {"name": names[one.seat]} for one in advice.opponents],
        "reason": _reason(advice, names),
        "rules": dataclasses.asdict(seat.rules),
    }
    if mix := mix_of(seat):
        found |= {"mix": mix.chances, "sure": mix.sure, "toss_up": []}
        found["reason"] = f"{found['reason']} {_mixing(mix, seat.rules)}"
    elif advice.options[0].lose_die is None and advice.options[0].value < 0.995:
        found["mix"] = {one.move: one.value for one in advice.options if one.value >= 0.005}
    return found


def _mixing(mix: Mix, rules: Rules) -> str:
    moves = ", ".join(f"{spoken(move, rules)} {chance:.0%}" for move, chance in mix.chances.items())
    sentence = f"With this hand the equilibrium plays {moves}."
    if mix.sure is None:
        return sentence
    return (
        f"{sentence} Whoever follows it from the start of such a round wins at least "
        f"{mix.sure:.1%} of {mix.prize}s, over all rolls and against anyone."
    )


def _reason(advice: Advice, names: Sequence[str]) -> str:
    def grounds(bid: Move, chance: float) -> str:
        face = (bid.face or 0) - 1
        most = max(advice.opponents, key=lambda one: one.expected[face] / one.dice)
        total, theirs = sum(one.expected[face] for one in advice.opponents), most.expected[face]
        others = f"the others about {total:.1f}"
        if len(advice.opponents) == 1:
            others = f"{names[most.seat]} seems to hold {total:.1f}"
        elif theirs > total * most.dice / sum(one.dice for one in advice.opponents) + 0.15:
            others += f", of which {names[most.seat]} seems to hold {theirs:.1f}"
        return f"{bid} is {chance:.0%} likely: you hold {advice.held[face]}, and {others}."

    true, sentences = {option.move: option.bid_true for option in advice.options}, []
    if advice.standing:
        sentences.append(f"The bid of {grounds(advice.standing, true[Move('liar')])}")
    if advice.move.face and advice.standing and advice.move.face == advice.standing.face:
        sentences.append(f"{advice.move} is {true[advice.move]:.0%} likely.")
    elif advice.move.face:
        sentences.append(grounds(advice.move, true[advice.move]))
    if advice.move.face and true[advice.move] < 0.5:
        sentences.append("So it is a bluff.")
    return " ".join(sentences)


def _verdict(advice: Result, rules: Rules) -> str:
    if "mix" in advice:
        return f"Play {spoken(advice['move'], rules)}, as drawn from the mix."
    if not (close := [spoken(move, rules) for move in advice.get("toss_up", ())]):
        return f"Best move: {spoken(advice['move'], rules)}."
    if len(close) > MOST_NAMED + 1:
        close[MOST_NAMED:] = [f"{len(close) - MOST_NAMED} more"]
    return f"It is a toss-up between {', '.join(close[:-1])} and {close[-1]}."


def _name(opponent: Result) -> str:
    return str(opponent.get("name", f"player {opponent['seat'] + 1}"))


def summary(advice: Result) -> terminal.Summary:
    """Gives the verdict, and the figures of the best few moves, of a toss-up's and of liar.

    A stored run may lack the rules, the names and the reason.
    """
    rules, options = Rules(**advice.get("rules", {})), advice["options"]
    named = {"liar", *advice.get("toss_up", ())[: MOST_NAMED + 1]}
    shown = [one for rank, one in enumerate(options) if rank < BEST_FEW or one["move"] in named]
    columns = {
        "Move": [spoken(one["move"], rules) for one in shown],
        "The bid is true": [_chance(one, "{:.0%}".format) for one in shown],
    }
    if options[0]["lose_die"] is None:
        columns["The agent plays it"] = [f"{one['value']:.0%}" for one in shown]
    else:
        columns[_risk(rules)] = [f"{one['lose_die']:.0%}" for one in shown]
    notes = []
    if advice["sampling"]:  # It is NI's, which ranks by value and not by risk.
        columns["Value"] = [f"{one['value']:.4f}" for one in shown]
        notes = [] if "mix" in advice else _on_the_ranking(shown, advice.get("toss_up", ()))
    sentence = f"{_verdict(advice, rules)} {advice.get('reason', '')}".strip()
    table = terminal.Table("", tuple(columns), list(zip(*columns.values(), strict=True)))
    return [sentence, table, *notes]


def _on_the_ranking(shown: list[Result], toss_up: Sequence[str]) -> list[str]:
    """Explains NI's verdict wherever the table seems to be against it."""
    first, notes = shown[0], []
    advised = [one for one in shown if one is first or one["move"] in toss_up]
    if max(one["lose_die"] for one in advised) > min(one["lose_die"] for one in shown) + PLAIN_GAP:
        notes.append(
            "NI ranks moves by value, its expected reward. That counts what a move can win as "
            "well as what it risks, so a riskier move can be as good or better."
        )
    if any(one["value"] > first["value"] for one in shown):
        notes.append("Among moves of close value, NI prefers one that its network would make.")
    return notes


def details(advice: Result) -> terminal.Summary:
    """Gives the values of the best moves and of every call, and what is believed of each player."""
    rules, opponents = Rules(**advice.get("rules", {})), advice["opponents"]
    moves = [
        (
            spoken(option["move"], rules),
            f"{option['value']:.4f}",
            f"{option['stderr']:.4f}",
            _chance(option, terminal.percent),
            "" if option["lose_die"] is None else terminal.percent(option["lose_die"]),
        )
        for rank, option in enumerate(advice["options"])
        if rank < MOST_DETAILED or not option["move"][0].isdigit()
    ]
    columns = "Move", "Value", "Std. error", "The bid is true", _risk(rules)
    beliefs = [(_name(o), o["dice"], *(f"{n:.1f}" for n in o["expected"])) for o in opponents]
    faces = [f"{face}s" for face in range(1, len(opponents[0]["expected"]) + 1)]
    title = "Expected dice toward each face, wilds included"
    parts: terminal.Summary = [
        terminal.Table(f"Moves, by {advice['meaning']}", columns, moves),
        terminal.Table(title, ("Opponent", "Dice", *faces), beliefs),
        *(_style(opponent) for opponent in opponents if opponent["styles"]),
    ]
    if sampling := advice["sampling"]:
        cap = ", the most that max_rollouts allows" if sampling["capped"] else ""
        parts.append(f"Each raise was played out in {sampling['rollouts']:,} imagined deals{cap}.")
    return parts


def _chance(option: Result, shown: Callable[[float], str]) -> str:
    """Returns the chance that decides the move: for the exact call, that the bid is exact."""
    exact = option.get("bid_exact")
    return shown(option["bid_true"]) if exact is None else f"exactly: {shown(exact)}"


def _risk(rules: Rules) -> str:
    return "You keep a die" if rules.drops == "winner" else "You lose a die"


def _style(opponent: Result) -> str:
    style, chance = max(opponent["styles"].items(), key=lambda item: item[1])
    known = f"{style}. That is {chance:.0%} likely." if chance >= 0.2 else "unclear."
    seen = opponent.get("has_moved", True)
    return f"Style of {_name(opponent)}: {known if seen else 'no move seen yet.'}"


def belief_rows(advice: Result) -> tidy.Rows:
    return [
        {"opponent": _name(one), "face": face, "expected": count}
        for one in advice["opponents"]
        for face, count in enumerate(one["expected"], 1)
    ]


def draw(figure: charts.Figure, advice: Result) -> None:
    moves, beliefs = figure.subplots(1, 2)
    best = advice["options"][:10]
    values, errors = ([option[key] for option in best] for key in ("value", "stderr"))
    moves.errorbar(values, range(len(best)), xerr=1.96 * np.array(errors), fmt="o", capsize=3)
    moves.set_yticks(range(len(best)), [option["move"] for option in best])
    moves.set(title="The best moves, with 95% intervals", xlabel=advice["meaning"].capitalize())
    moves.invert_yaxis()
    opponents = advice["opponents"]
    for n, opponent in enumerate(opponents):
        faces, width = np.arange(len(opponent["expected"])) + 1, 0.8 / len(opponents)
        label = charts.shorten(_name(opponent))
        beliefs.bar(faces - 0.4 + (n + 0.5) * width, opponent["expected"], width, label=label)
    beliefs.set(title="Expected dice toward each face", xlabel="Face", xticks=faces)
    charts.legend(beliefs)
