"""Wrong labels: how likely each is, what it should be, and how many there are."""
