"""Naive Intelligence (NI). Start at `agent`, which outlines the method and lists the modules."""
