"""`Predictions`: rows in memory, with their items."""
