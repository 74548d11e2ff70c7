"""Questions about a user's own data: an estimate, and advice on which estimator to use."""
