"""Compiled code that every job shares: distances, the top two classes and the search of a tree."""
