"""Cross-validated regression of some columns on others, for `auto` and for conditional tests."""
