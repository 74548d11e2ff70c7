"""Records of jobs, the folder that stores them, and their table."""
