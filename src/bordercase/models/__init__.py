"""Scores from a model: a file for each kind of model, and the steps that all share."""
