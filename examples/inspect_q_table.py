"""Trains a Q-table for Dots and Boxes, and prints each first move's Q beside its exact value."""

import tempfile

import qlearn
from experiments import boxes_train

with tempfile.TemporaryDirectory() as folder:
    finished = boxes_train.run(boxes_train.Config(board="2x2", out=folder, plot=False))
    player = qlearn.load_player(folder)

print("Worst-case margins:", finished.result["worst_case_margin"])
exact = qlearn.solve(player.board).move_values()
for line, q in player.move_values([]).items():
    print(f"line {line:2}: Q {q:+.3f}, exact margin {exact[line]:+d}")
