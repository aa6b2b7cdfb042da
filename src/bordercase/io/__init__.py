"""A file for each format, and outputs that are written whole or not at all."""
