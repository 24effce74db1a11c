"""The probabilities that several agents share."""
