def novelty(sets):
    yield from ()
