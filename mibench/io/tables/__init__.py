"""Reading chosen columns from CSV, TSV, Parquet and NPZ files."""
