"""The `fit` builder: a search for the best tree within a budget of cases."""
