"""Estimators that train nothing: neighbours, kernels, counts and correlations."""
