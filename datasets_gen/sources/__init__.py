"""Finding, loading and caching the data sets that tasks draw from."""
