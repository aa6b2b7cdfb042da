"""Benchmarks of bordercase beside its peers. `python -m benchmarks FOLDER` runs them."""
