"""What an agent is, and those that are fixed."""
