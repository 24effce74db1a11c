"""Naive Intelligence. `agent` is the method in outline, and lists the other files in order."""
