"""Keeping state: the file, when it is saved, and how a file or a pipe is resumed."""
