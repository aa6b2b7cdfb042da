"""Two models compared: how much changed, where, why, and whether the new one may ship."""
