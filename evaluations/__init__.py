"""Running estimators on tasks: jobs, sweeps and the store of their results."""
