"""Tasks that are drawn from a formula, so that their MI is exact."""
