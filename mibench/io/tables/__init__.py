"""Reading chosen columns from text files, workbooks, and files of typed columns or arrays."""
