"""How well a confidence score finds errors, and how well it is calibrated."""
