"""A frozen model that is served, the test that replaces it, and the explanation of each update."""
