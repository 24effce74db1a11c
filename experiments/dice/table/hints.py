"""Turns an agent's advice into a result, tables and a plot.

A toss-up is a set of moves whose values are too close to the best to be told apart. The standing
bid is the latest bid of the round.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from experiments.output import charts, terminal, tidy
from experiments.runs.stored import Result
from ni.game.notation import Move, move_text
from ni.game.rules import Rules
from ni.play.advice import Advice, MixedStrategy, advise, mixed_strategy
from ni.play.seat import Seat

MAX_TIED_MOVES_SHOWN = 4  # The number of moves that are named when a long toss-up is abbreviated.
SUMMARY_MOVES, DETAILED_MOVES = 3, 8  # The number of top moves in the short and the detailed table.
# If two risks of losing a die differ by more than this, a reader sees one move as safer.
NOTICEABLE_RISK_GAP = 0.02


def advice_of(seat: Seat, names: Sequence[str]) -> Result:
    advice = advise(seat)
    result = advice._asdict() | {
        "options": [option._asdict() for option in advice.options],
        "opponents": [
            opponent._asdict() | {"name": names[opponent.seat]} for opponent in advice.opponents
        ],
        "reason": _reason(advice, names),
        "rules": dataclasses.asdict(seat.rules),
    }
    if mix := mixed_strategy(seat):
        result |= {"mix": mix.chances, "sure": mix.guarantee, "toss_up": []}
        result["reason"] = f"{result['reason']} {_describe_mix(mix, seat.rules)}"
    elif advice.options[0].lose_die is None and advice.options[0].value < 0.995:
        result["mix"] = {
            option.move: option.value for option in advice.options if option.value >= 0.005
        }
    return result


def _describe_mix(mix: MixedStrategy, rules: Rules) -> str:
    moves = ", ".join(
        f"{move_text(move, rules)} {chance:.0%}" for move, chance in mix.chances.items()
    )
    sentence = f"With this hand the equilibrium plays {moves}."
    if mix.guarantee is None:
        return sentence
    return (
        f"{sentence} A player in your seat who follows the equilibrium from the start of this "
        f"round wins at least {mix.guarantee:.1%} of {mix.prize}s against any opponent, on "
        "average over all hands."
    )


def _reason(advice: Advice, names: Sequence[str]) -> str:
    def grounds(bid: Move, chance: float) -> str:
        face = (bid.face or 0) - 1
        main_holder = max(advice.opponents, key=lambda other: other.expected[face] / other.dice)
        total = sum(other.expected[face] for other in advice.opponents)
        theirs = main_holder.expected[face]
        even_share = total * main_holder.dice / sum(other.dice for other in advice.opponents)
        others = f"the others to hold {total:.1f}"
        if len(advice.opponents) == 1:
            others = f"{names[main_holder.seat]} to hold {total:.1f}"
        elif theirs > even_share + 0.15:
            others += f" ({names[main_holder.seat]} alone {theirs:.1f})"
        own = terminal.pluralise(advice.held[face], "matching die", "matching dice")
        return f"is true with probability {chance:.0%}: you hold {own}, and can expect {others}."

    p_true, sentences = {option.move: option.bid_true for option in advice.options}, []
    if advice.standing:
        sentences.append(
            f"The last bid, {advice.standing}, {grounds(advice.standing, p_true[Move('liar')])}"
        )
    if advice.move.face and advice.standing and advice.move.face == advice.standing.face:
        sentences.append(f"{advice.move} is true with probability {p_true[advice.move]:.0%}.")
    elif advice.move.face:
        sentences.append(f"{advice.move} {grounds(advice.move, p_true[advice.move])}")
    if advice.move.face and p_true[advice.move] < 0.5:
        sentences.append("So that raise is a bluff.")
    return " ".join(sentences)


def _verdict(advice: Result, rules: Rules) -> str:
    if "mix" in advice:
        return f"Play {move_text(advice['move'], rules)}, which was sampled from a mixed strategy."
    if not (tied := [move_text(move, rules) for move in advice.get("toss_up", ())]):
        return f"Best move: {move_text(advice['move'], rules)}."
    if len(tied) > MAX_TIED_MOVES_SHOWN + 1:
        tied[MAX_TIED_MOVES_SHOWN:] = [f"{len(tied) - MAX_TIED_MOVES_SHOWN} more"]
    return (
        f"No move is clearly best: it is a toss-up between {', '.join(tied[:-1])} and {tied[-1]}."
    )


def _name(opponent: Result) -> str:
    return str(opponent.get("name", f"player {opponent['seat'] + 1}"))


def summary(advice: Result) -> terminal.Summary:
    """Returns the recommendation, and a table of moves.

    The table has the best moves, the moves of a toss-up, and the call of liar. The `advice` of a
    stored run may lack the rules, the names and the reason.
    """
    rules, options = Rules(**advice.get("rules", {})), advice["options"]
    always_shown = {"liar", *advice.get("toss_up", ())[: MAX_TIED_MOVES_SHOWN + 1]}
    shown = [
        option
        for rank, option in enumerate(options)
        if rank < SUMMARY_MOVES or option["move"] in always_shown
    ]
    columns = {
        "Move": [move_text(option["move"], rules) for option in shown],
        "The bid is true": [_chance(option, "{:.0%}".format) for option in shown],
    }
    if options[0]["lose_die"] is None:
        columns["Chance the agent plays it"] = [f"{option['value']:.0%}" for option in shown]
    else:
        columns[_risk_heading(rules)] = [f"{option['lose_die']:.0%}" for option in shown]
    notes = []
    if advice["sampling"]:  # The advice is from NI, which ranks by value and not by risk.
        columns["Value"] = [f"{option['value']:.4f}" for option in shown]
        notes = [] if "mix" in advice else _ranking_notes(shown, advice.get("toss_up", ()))
    sentence = f"{_verdict(advice, rules)} {advice.get('reason', '')}".strip()
    table = terminal.Table("", tuple(columns), list(zip(*columns.values(), strict=True)))
    return [sentence, table, *notes]


def _ranking_notes(shown: list[Result], toss_up: Sequence[str]) -> list[str]:
    """Returns notes that explain NI's recommendation where the table seems to contradict it."""
    first, notes = shown[0], []
    advised = [option for option in shown if option is first or option["move"] in toss_up]
    lowest_risk = min(option["lose_die"] for option in shown)
    if max(option["lose_die"] for option in advised) > lowest_risk + NOTICEABLE_RISK_GAP:
        notes.append(
            "NI ranks moves by value, which is the expected reward. Value counts what a move can "
            "win as well as what it risks, so a riskier move can be as good or better."
        )
    if any(option["value"] > first["value"] for option in shown):
        notes.append("When values are close, NI prefers the moves that its own policy favours.")
    return notes


def details(advice: Result) -> terminal.Summary:
    """Returns the values of the best moves and of every call, and the beliefs about opponents."""
    rules, opponents = Rules(**advice.get("rules", {})), advice["opponents"]
    moves = [
        (
            move_text(option["move"], rules),
            f"{option['value']:.4f}",
            f"{option['stderr']:.4f}",
            _chance(option, terminal.percent),
            "" if option["lose_die"] is None else terminal.percent(option["lose_die"]),
        )
        for rank, option in enumerate(advice["options"])
        if rank < DETAILED_MOVES or not option["move"][0].isdigit()
    ]
    columns = "Move", "Value", "Std. error", "The bid is true", _risk_heading(rules)
    beliefs = [(_name(o), o["dice"], *(f"{n:.1f}" for n in o["expected"])) for o in opponents]
    faces = [f"{face}s" for face in range(1, len(opponents[0]["expected"]) + 1)]
    title = "Expected number of each face in each hand, wilds included"
    parts: terminal.Summary = [
        terminal.Table(f"Moves, ranked by {advice['meaning']}", columns, moves),
        terminal.Table(title, ("Opponent", "Dice", *faces), beliefs),
        *(_style(opponent) for opponent in opponents if opponent["styles"]),
    ]
    if sampling := advice["sampling"]:
        cap = ", the most that max_rollouts allows" if sampling["capped"] else ""
        parts.append(f"Each raise was evaluated on {sampling['rollouts']:,} sampled deals{cap}.")
    return parts


def _chance(option: Result, formatter: Callable[[float], str]) -> str:
    """Formats the chance that the bid is true, or for an exact call the chance that it is exact."""
    exact = option.get("bid_exact")
    return formatter(option["bid_true"]) if exact is None else f"exactly: {formatter(exact)}"


def _risk_heading(rules: Rules) -> str:
    return "You keep a die" if rules.drops == "winner" else "You lose a die"


def _style(opponent: Result) -> str:
    """Returns a sentence on the opponent's most probable style of play."""
    name = _name(opponent)
    style, chance = max(opponent["styles"].items(), key=lambda item: item[1])
    if not opponent.get("has_moved", True):
        return f"Style of {name}: no move seen yet."
    if chance < 0.2:
        return f"Style of {name}: unclear, because every style has a probability below 20%."
    return f"Most likely style of {name}: {style} (probability {chance:.0%})."


def belief_rows(advice: Result) -> tidy.Rows:
    return [
        {"opponent": _name(opponent), "face": face, "expected": count}
        for opponent in advice["opponents"]
        for face, count in enumerate(opponent["expected"], 1)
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
    beliefs.set(
        title="Opponents' hands, wilds included",
        xlabel="Face",
        ylabel="Expected number of dice",
        xticks=faces,
    )
    charts.legend(beliefs)
