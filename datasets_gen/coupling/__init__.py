"""Tasks with an exact MI on any pool of real examples."""
