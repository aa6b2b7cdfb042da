"""Summaries of what is normal for a model, and conformal p-values against them."""
