"""The commands that present other commands' runs: `replay`, `report` and `demo`."""
