"""Noticing rows that are not independent of each other: exact copies, and series."""
