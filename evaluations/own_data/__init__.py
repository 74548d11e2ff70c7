"""Estimating MI on data that users bring, from their files or from memory."""
