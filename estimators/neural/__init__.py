"""Neural estimators: a critic network scores pairs (x, y), and a bound turns scores into MI."""
