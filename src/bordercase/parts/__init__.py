"""Rows that stay in their files, or on a cluster, and are read again for each pass."""
