"""Rows and where they come from: scores, classes, ids, items, files and models."""
