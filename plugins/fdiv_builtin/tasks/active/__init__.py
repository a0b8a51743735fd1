"""Which rows of a pool to label, for a linear model that may be slightly wrong."""
