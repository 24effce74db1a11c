"""The choices and limits of the learners. It needs no JAX, so flags can be made from it."""

METHODS = "random", "least_visited", "mitchell", "greedy", "epsilon_greedy"
UPDATES = "negamax", "literal", "sarsa", "double"
ORDERS = "reverse", "forward"
MAX_GAMES = 2_000_000_000  # A table's visits are int32.

MAX_WIDTH, MAX_DEPTH = 4096, 16
SIMULATIONS, MAX_SIMULATIONS = 200, 10_000
