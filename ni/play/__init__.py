"""Running agents: creating them by name, tournaments, environments, `Seat`, and advice."""
