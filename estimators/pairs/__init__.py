"""One column against one column: the estimator `adaptive`, and a quick screen of all pairs."""
