"""The compiled work on each row: voting, tuning, editing and betting."""
