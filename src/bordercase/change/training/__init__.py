"""How the training set changed, and what of that may have caused a harm."""
