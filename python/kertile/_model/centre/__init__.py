"""The centre: a Gaussian process, in cells if the rows are many."""
