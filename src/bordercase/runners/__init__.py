"""Scheduling of a step over chunks of rows."""
