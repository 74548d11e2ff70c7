"""`mibench advise`: which estimator to trust on data like the user's."""
