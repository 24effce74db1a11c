"""Naive Intelligence: beliefs about the opponents, and rollouts under those beliefs."""
