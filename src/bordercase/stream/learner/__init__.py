"""The candidate: a nearest-neighbour classifier that edits its cases as rows arrive."""
