def audit() -> None:
    """To be written."""
