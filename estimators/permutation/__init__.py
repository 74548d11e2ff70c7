"""Permutation tests of independence, with or without a condition."""
