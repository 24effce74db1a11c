"""Adapters for other libraries. Each module needs the package extra of the same name."""
