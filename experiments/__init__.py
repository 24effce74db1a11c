"""Commands. Each module has a frozen `Config`, whose fields are its flags, and `run(config)`.

None of them imports JAX until it runs, so that `--help` and a mistyped flag answer at once.
"""
