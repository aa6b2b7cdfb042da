"""What an input means: its columns, its classes, and how its scores read."""
