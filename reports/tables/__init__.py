"""The tables of a sweep's report, and their export as CSV and LaTeX."""
