"""Every reader of users' files."""
