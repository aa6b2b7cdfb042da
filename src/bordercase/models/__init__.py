"""Scores and decisions from a model of any framework.

`scorer` has the interface, and each framework has a file that implements it. `from_model` picks
one, runs it over the `inputs`, and holds its scores against its own `decisions`.
"""
