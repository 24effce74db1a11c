import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ni
from ni.game.table import PublicTable
from tests.oracles import dice as oracle
from tests.rules import ANY_RULES


@settings(max_examples=150)
@given(ANY_RULES, st.sampled_from([False, False, True]), st.integers(0, 2**32 - 1))
def test_the_table_follows_the_plain_rules(rules, one_round, seed):
    rules = dataclasses.replace(rules, one_round=one_round)
    random, moves = np.random.default_rng(seed), oracle.moves(rules)
    plain = oracle.Game(rules, opener := int(random.integers(rules.players)))
    table = PublicTable.before_game(rules).new_round(rules.dice, opener)
    for _ in range(200):
        assert (list(table.dice), table.winner) == (plain.dice, plain.winner)
        if plain.winner is not None:
            break
        legal = np.flatnonzero(table.observation(0).legal_action_mask)
        assert (table.to_move, table.palifico) == (plain.player, plain.palifico)
        assert {moves[action] for action in legal} == set(plain.legal())
        for action in random.integers(rules.num_actions, size=3):  # It remembers what was allowed.
            if action not in legal:
                with pytest.raises(ni.InputError):
                    table.after(plain.player, ni.to_move(action, rules))
        action = int(random.choice([*legal[:3], *legal[-2:]]))
        hands = [tuple(random.integers(1, rules.faces + 1, count)) for count in plain.dice]
        table = table.after(plain.player, ni.to_move(action, rules))
        plain.play(moves[action], hands)
        if table.is_called:
            table = table.after_call(table.is_right(hands))


def test_the_table_compiles_nothing(compilations):
    rules = ni.Rules.preset("perudo", 5, 2, palifico_switch=True, calza_after_loss=True, faces=5)
    table = (
        PublicTable.from_mid_game(rules, [2, 1, 1, 0, 2], opener=1).after(1, "1x2").after(2, "liar")
    )
    assert table.palifico and table.is_right([(1, 1), (1,), (3,), (), (4, 5)])
    assert table.after_call(True).dice == (2, 0, 1, 0, 2) and not compilations
