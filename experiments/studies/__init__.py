"""The studies. Each is a function from a `Setup` to its `Findings`."""
