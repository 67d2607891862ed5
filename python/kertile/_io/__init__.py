"""The saved format, and the migration from older ones."""
