"""The boundary tree: its builders, explanations, boundaries, quality and file."""
