"""Estimators that count nearest neighbours: one formula, and the searches that serve it."""
