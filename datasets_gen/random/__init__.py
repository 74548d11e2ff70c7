"""The task `random:seed=N`.

A seed's task must never change, because results on it are compared across releases. So these
recipes are frozen: new laws or choices belong under a new setting or a new task name.
"""
