"""The two ways to run estimators on a task: on a stream of batches, or on one fixed sample."""
