"""Adapters for other libraries. `openspiel` and `pettingzoo` need pip extras of the same names."""
