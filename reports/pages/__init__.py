"""Assembling figures and tables into an HTML page."""
