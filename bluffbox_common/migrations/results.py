"""Migrates a run's `result.json`."""

from typing import Any

Result = dict[str, Any]


def migrated(version: int, result: Result) -> Result:
    if version < 2 and result.get("command") == "league":
        is_drawable = result["game"] == "boxes"
        for key in ("ratings", "cross_table", "upsets"):
            result[key] = [_with_score(row, is_drawable) for row in result[key]]
    return result


def _with_score(row: Result, is_drawable: bool) -> Result:
    """Moves the score out of `wins`. If draws were not counted, the wins are unknown (None)."""
    draws = row.get("draws", None if is_drawable else 0)
    wins = None if draws is None else round(row["wins"] - draws / 2)
    return row | {"score": row["wins"], "wins": wins, "draws": draws}
