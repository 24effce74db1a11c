"""Commands. Each module has a frozen `Config`, `run(config)`, and `summary(result)`."""
