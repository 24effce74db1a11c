"""The studies, which test claims about the methods. Each maps a `Setup` to its `Findings`."""
