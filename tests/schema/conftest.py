from doors import door  # noqa: F401
