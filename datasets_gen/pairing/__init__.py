"""Tasks that pair real examples by class."""
