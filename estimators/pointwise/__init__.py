"""Estimators that learn to score single pairs: PMI, PSI and PVI."""
