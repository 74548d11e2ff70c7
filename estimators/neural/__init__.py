"""Neural estimators: a critic scores all pairs, a bound reads the scores, one trainer fits."""
