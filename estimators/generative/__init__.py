"""Estimators that fit a model of the data's density, and read the MI from it on held-out rows."""
