"""`replay --review`, against brute force and on planted blunders."""

import functools
import json
from pathlib import Path

import jax
import numpy as np
import pytest

import ni
import qlearn
from ni.equilibrium.sparse_tree import solutions
from ni.exploitability import move_risks
from ni.exploitability import review as dice_review
from ni.game import notation
from ni.play import advice, records
from ni.play.logged import game_of
from qlearn.game.position import Position
from qlearn.play import review
from tests.helpers import SAMPLES, result
from tests.oracles import boxes as boxes_oracle
from tests.oracles import dice as oracle


def assert_exact(board, drawn, marks):
    drawn = frozenset(line - 1 for line in drawn)
    for mark in marks:
        free = boxes_oracle.free(board, drawn)
        values = {line + 1: boxes_oracle.move_value(board, drawn, line) for line in free}
        assert mark["loss"] == max(values.values()) - values[mark["move"]]
        assert values[mark["best"]] == max(values.values()) and mark["judge"] == "solver"
        drawn |= {mark["move"] - 1}


@pytest.mark.slow
def test_a_game_that_the_last_release_stored_is_reviewed_exactly_and_reported(bluffbox):
    text = bluffbox("replay", SAMPLES.with_name("version3") / "boxes-play", "--review", "--out=a")
    marks = result("a")["review"]
    assert_exact(qlearn.Board(), [], marks)
    assert len(marks) == 12 and sum(one["loss"] for one in marks) == 4  # From +2 to 1 against 3.
    assert not any(one["loss"] for one in marks if one["player"] == 1)  # That was `perfect`.
    assert text.index("The worst") < text.index("You (Y) draw 1") and "you 1, computer 3" in text
    bluffbox("report", "a", "--out=b")
    page = Path("b/report.html").read_text()
    assert "The worst" in page and page.count("<mark>") == sum(one["loss"] > 0 for one in marks)


@pytest.mark.slow
def test_a_game_from_a_position_is_reviewed_finished_or_not(bluffbox):
    Path("start.txt").write_text("101000110000")
    game = "boxes_play", "--player=perfect", "--board=2x2", "--position=start.txt", "--seed=0"

    def closed(prompt, answers=["2"]):  # noqa: B006
        if not answers:
            raise OSError(5, "Input/output error")
        return answers.pop()

    bluffbox(*game, "--out=a", typed=["2", "quit"])
    bluffbox(*game, "--out=b", typed=closed, fails=True)
    bluffbox("replay", "b", "--review", "--out=d")
    Path("start.txt").unlink()
    bluffbox("replay", "a", "--review", "--out=c")
    marks = result("c")["review"]
    assert marks == result("d")["review"] and marks[0]["move"] == 2
    assert_exact(qlearn.Board(), [1, 3, 7, 8], marks)


@pytest.mark.slow
def test_the_expert_estimates_the_moves_that_the_solver_cannot_reach(monkeypatch):
    monkeypatch.setattr(review, "NODE_BUDGET", 20_000)
    # The third side of a corner box is drawn, and then it is not taken.
    marks = review.review(Position(qlearn.Board(5, 5)), [1, 31, 6, 30])
    assert {one.judge for one in marks} == {"expert"}
    assert (marks[0].loss, marks[3].best) == (0, 32) and marks[3].loss >= 2


def brute_force_risks(rules, chances, hand, made):
    """Returns the chance of losing a die after each move, against a player with those `chances`."""
    seat = len(made) % 2

    def lost_by_call(roll, bid, call, is_own):
        return oracle.is_right(rules, [hand, roll], bid, call) != is_own

    def after(move, bids, weights):
        if move in ("liar", "exact"):
            return sum(p * lost_by_call(roll, bids[-1], move, True) for roll, p in weights.items())
        bids, total = (*bids, move), 0
        for reply in oracle.legal(rules, rules.dice, move):
            some = {roll: p * chances(roll, bids).get(reply, 0) for roll, p in weights.items()}
            if reply in ("liar", "exact"):
                total += sum(p * lost_by_call(roll, move, reply, False) for roll, p in some.items())
            elif any(some.values()):
                answers = oracle.legal(rules, rules.dice, reply)
                total += min(after(one, (*bids, reply), some) for one in answers)
        return total

    weights = {
        roll: np.prod(
            [chances(roll, made[:n]).get(made[n], 0) for n in range(1 - seat, len(made), 2)]
        )
        for roll in oracle.rolls(rules, rules.dice[1 - seat])
    }
    legal = oracle.legal(rules, rules.dice, made[-1] if made else None)
    return {move: after(move, made, weights) / sum(weights.values()) for move in legal}


@pytest.mark.slow
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_risks_against_an_equilibrium_are_those_of_brute_force(is_sparse):
    rules = ni.Rules.preset("classic", 2, 1, faces=4, one_round=True)
    strategy = solutions.solution(rules, 2) if is_sparse else ni.solve(rules)
    text = {m: "{}x{}".format(*m) for m in oracle.all_bids(rules)} | {"exact": "spot-on"}
    text["liar"] = "liar"

    @functools.cache
    def chances(roll, bids):
        found = strategy.probabilities(roll, [text[bid] for bid in bids])
        return {move: found[name] for move, name in text.items() if name in found}

    opening = max(chances((3,), ()).items(), key=lambda item: item[1])[0]
    for made in ((), (opening,)):
        found = move_risks.risks(strategy, rules, (1, 1), (2,), [ni.Move(text[b]) for b in made])
        for move, risk in brute_force_risks(rules, chances, (2,), made).items():
            assert found[text[move]] == pytest.approx(risk, abs=1e-6)


def plant(folder, hands, moves, dice_after):
    """Makes one round the whole of a tournament's first game."""
    header, *_ = (log := Path(folder, "games.jsonl")).read_text().splitlines()
    one = {"hands": hands, "palifico": False, "moves": moves, "dice_after": dice_after}
    game = {"game": 0, "agents": list(range(len(hands))), "winner": None, "rounds": [one]}
    log.write_text(f"{header}\n{json.dumps(game)}\n")


@pytest.mark.slow
def test_heads_up_a_blunder_is_found_and_the_equilibrium_is_never_blamed(bluffbox):
    game = "dice_tournament", "--rules=common", "--dice=3", "--games=3", "--log_games", "--noplot"
    bluffbox(*game, "--agents=equilibrium,random", "--out=a")
    for number in range(3):
        bluffbox("replay", "a", f"--game={number}", "--review", f"--out=r{number}")
        found = result(f"r{number}")
        losses = [
            [m["loss"] for m in found["review"] if found["agents"][m["player"]] == n]
            for n in (0, 1)
        ]
        assert losses[0] and not any(losses[0]) and max(losses[1]) > 0.1
    plant("a", [[2, 4, 6], [1, 6, 6]], [[0, "2x6"], [1, "liar"]], [3, 2])
    bluffbox("replay", "a", "--review", "--out=b")
    call = result("b")["review"][1]
    assert (call["move"], call["judge"], call["round"]) == ("liar", "equilibrium", 0)
    assert call["loss"] > 0.5


@pytest.mark.slow
def test_at_a_table_ni_finds_a_blunder_and_cannot_see_the_other_hands(bluffbox):
    game = "--rules=common", "--dice=2", "--agents=zi,zi,zi", "--games=1", "--log_games", "--noplot"
    bluffbox("dice_tournament", *game, "--out=a")
    moves, marks = [[0, "1x4"], [1, "6x6"], [2, "liar"]], []
    for others, left in (
        ([6, 6], [2, 2, 1]),
        ([2, 3], [2, 1, 2]),
    ):  # The wild bid is true at first.
        plant("a", [others, [1, 6], others], moves, left)
        text = bluffbox("replay", "a", "--review", f"--out=r{len(marks)}")
        marks.append(result(f"r{len(marks)}")["review"])
    assert marks[0][1] == marks[1][1] and marks[0][1]["loss"] > 0.4 and "NI's estimate" in text
    assert marks[1][2]["loss"] == 0


def marks_of(rules, hands, moves):
    """Reviews one round that seat 0 opens."""
    played = [[turn % len(hands), move] for turn, move in enumerate(moves.split())]
    record = {"winner": None, "rounds": [{"hands": hands, "moves": played}]}
    return dice_review.review(game_of(record, lambda *_: rules))


@pytest.mark.slow
def test_a_hopeless_call_is_marked_after_bids_that_the_equilibrium_does_not_make(monkeypatch):
    # The caller holds three of the four, so one of five unseen dice is enough: 87% with fair dice.
    position = ni.Rules.preset("classic", 2, 5), ["22345", "11256"], "1x2 2x1 4x2 liar"
    call = marks_of(*position)[-1]
    assert call.judge == "ni" and call.best != "liar" and call.loss > 0.2
    monkeypatch.setattr(dice_review, "_chances", lambda *_: {"2x1": 1.0, "liar": 1.0})
    assert marks_of(*position)[-1] == call


@pytest.mark.slow
@pytest.mark.parametrize(("chance", "is_marked"), [(1 / 255, True), (0.03, True), (0.5, False)])
def test_a_slight_chance_in_the_equilibrium_excuses_no_blunder(monkeypatch, chance, is_marked):
    real = dice_review._chances
    monkeypatch.setattr(dice_review, "_chances", lambda *given: real(*given) | {"liar": chance})
    call = marks_of(ni.Rules.preset("common", 2, 3), ["246", "166"], "2x6 liar")[-1]
    assert call.judge == "equilibrium" and (call.loss > 0.5) == is_marked


@pytest.mark.slow
@pytest.mark.optimised
def test_a_strong_network_is_seldom_marked_and_a_weak_bot_often(bluffbox):
    game = "--rules=common", "--dice=2", "--games=16", "--log_games", "--noplot"
    bluffbox("dice_tournament", *game, "--agents=selfplay,selfplay,random", "--out=a")
    header, *records = map(json.loads, Path("a/games.jsonl").read_text().splitlines())
    losses = {"selfplay": [], "random": []}
    for record in records:
        rounds = [one for one in record["rounds"] if all(one["hands"])]
        found = game_of(header | record | {"rounds": rounds, "winner": None}, None)
        for mark in dice_review.review(found):
            losses[found.players[mark.player].name].append(mark.loss)
    good, weak = (np.mean(np.array(each) > 0) for each in losses.values())
    assert len(losses["selfplay"]) > 70 and good < 0.2 and weak > 3 * good


@pytest.mark.slow
@pytest.mark.optimised
def test_a_mark_costs_what_it_would_against_the_true_opponents():
    """They are a network that the review has never seen. An NI that knows it gives the truth."""
    rules, random = ni.Rules.preset("common", 3, 2), np.random.RandomState(0)
    network = jax.tree.map(
        lambda x: np.float32(x + 0.1 * np.std(x) * random.randn(*x.shape)),
        ni.make_agent("selfplay"),
    )
    knowing = ni.NI(principles=(network,), rollouts=512, candidates=8, floor=1e-4).for_rules(rules)
    claimed, true = [], []
    for game in games_among(rules, network, 20):
        for mark in (one for one in dice_review.review(game) if one.loss):
            table, seat = game.tables[mark.round], ni.Seat(rules, knowing, mark.player)
            hand = notation.to_faces(game.rounds[mark.round].hands[mark.player])
            seat.start_round(table.dice, hand, table.moves[0][0])
            for player, move in table.moves[: mark.turn]:
                seat.observe(player, move)
            best, made = (notation.action_of(move, rules) for move in (mark.best, mark.move))
            pair = np.isin(np.arange(rules.num_actions), [best, made])
            survival = advice.evaluate_batch(seat, knowing, 9, True, pair)[0].value
            claimed.append(mark.loss)
            true.append(survival[best] - survival[made])
    assert len(claimed) > 20 and 2 / 3 < np.mean(claimed) / np.mean(true) < 3 / 2


def games_among(rules, agent, count):
    """Yields games of copies of one agent, each cut off where the first player goes out."""
    key, numbers = jax.random.key(0), np.arange(count)
    games = ni.play_games(rules, [agent] * 3, key, numbers, history=96)
    for record in records.records_of(rules, key, numbers, np.asarray(games.actions)):
        rounds = [one for one in record["rounds"] if all(one["hands"])]
        yield game_of({"rounds": rounds, "winner": None}, lambda *_: rules)
