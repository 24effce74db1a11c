"""The choices and limits of the learners. It needs no JAX, so flags can be made from it."""

METHODS = "random", "least_visited", "mitchell", "greedy", "epsilon_greedy"
UPDATES = "negamax", "literal", "sarsa", "double"
ORDERS = "reverse", "forward"
MAX_GAMES = 2_000_000_000  # A table's visits are int32.

# Each model's defaults.
MODELS: dict[str, dict[str, float]] = {
    "graph": {
        "batch_size": 256,
        "width": 32,
        "depth": 6,
        "learning_rate": 0.004,
        "win_reward": 5,
        "loss_reward": -5,
    },
    "perceptron": {
        "batch_size": 256,
        "width": 256,
        "depth": 3,
        "learning_rate": 1e-3,
        "win_reward": 0,
        "loss_reward": 0,
    },
}
MAX_WIDTH, MAX_DEPTH = 4096, 16
SIMULATIONS, MAX_SIMULATIONS = 200, 10_000
