"""Tabular Q-learning. Start reading at `q_learning`."""
