"""Running a user's torch classifier to get its outputs."""
