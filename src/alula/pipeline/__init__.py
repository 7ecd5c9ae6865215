"""A file for each command, which shows its stages in order."""
