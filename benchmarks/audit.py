def audit(sets):
    yield from ()
