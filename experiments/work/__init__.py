"""What each command does, as `run(config)`, and how it shows a result, as `summary(result)`."""
