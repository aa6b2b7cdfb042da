"""`bordercase demo`: a small model, trained on the spot and explained."""
