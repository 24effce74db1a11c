"""What earlier releases stored, turned into today's form as it is read.

Each function takes a file's format version and what it holds. No other code knows the older forms.
"""
