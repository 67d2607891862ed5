"""Frames and arrays in; checked, typed and scaled columns out."""
