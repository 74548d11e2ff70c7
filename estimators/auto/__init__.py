"""`auto`: it fits several kinds of model, and lets held-out rows choose among them."""
