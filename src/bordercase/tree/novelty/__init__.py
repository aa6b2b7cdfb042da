"""Novelty detection: nonconformity scores, turned into conformal p-values by a holdout."""
