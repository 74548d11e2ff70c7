"""The figures of a sweep's report."""
