"""Checks of one pair of variables for rows that are not independent: copies, and drift."""
