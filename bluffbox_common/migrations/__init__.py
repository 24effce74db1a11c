"""Converts the files of earlier releases to the current formats as they are read.

Each function takes a file's format version and its contents. No other code knows the older formats.
"""
