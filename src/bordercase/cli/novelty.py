def novelty() -> None:
    """To be written."""
