"""Settings, and reading them from a command line or a file. Nothing here imports JAX."""
