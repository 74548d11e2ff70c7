"""The tables, figures and page of a classifier's confidence scores."""
