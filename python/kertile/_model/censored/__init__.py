"""Fits to targets of which some are known only to be y or more."""
