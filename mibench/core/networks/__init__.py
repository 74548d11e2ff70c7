"""What all torch code shares: the optimiser step, early stopping, and reading layers."""
