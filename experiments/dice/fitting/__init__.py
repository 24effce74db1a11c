"""Learning from games: NI's principles from logs, and a policy network from its own play."""
