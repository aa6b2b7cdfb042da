"""Rows from files, folders and Dask, behind the protocol that every job runs over."""
