"""The `mibench` command."""
