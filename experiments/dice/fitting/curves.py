"""A `dice_train` result, in words and as a figure."""

from experiments.flags import dice as dice_flags
from experiments.output import charts, panels, terminal
from experiments.runs.stored import Result


def summary(result: Result) -> terminal.Summary:
    rules, rate = result["tables"][0], terminal.percent(result["win_rate"], result["ci95"])
    parts: terminal.Summary = [
        _title(result),
        f"It wins {rate} of {result['games']} games against {', '.join(result['against'])}, at "
        f"{dice_flags.describe_rules(rules)}. Par is {1 / len(rules['dice']):.1%}.",
    ]
    if "exploitability" in result:
        parts.append(
            f"Its exact exploitability in the first round is {result['exploitability']:.4f}."
        )
    if result.get("options", {}).get("trailing") and result.get("method") == "mmd":
        parts.append("This variant of MMD judges an averaged magnet; trailing=0 is as published.")
    return parts


def draw(figure: charts.Figure, result: Result) -> None:
    wins = panels.draw(figure, {"": result["curve"]})["win_rate"]
    wins.axhline(1 / (len(result["against"]) + 1), color="gray", linestyle="--", linewidth=1)
    wins.set_title(charts.shorten(f"Win rate against {', '.join(result['against'])}"))
    wins.set_ylabel("The dashed line is par")
    figure.suptitle(_title(result))


def _title(result: Result) -> str:
    tables, learner = len(result["tables"]), result.get("learner", "actor_critic")
    name = "A policy network" if learner == "actor_critic" else learner
    title = f"{name} after {result['moves']:,} moves"
    return f"{title} at {tables} tables" if tables > 1 else title
