"""Which rows are held out together: splits, copies, groups and steps forward in time."""
