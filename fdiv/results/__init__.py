"""From an `Outcome` to a Dataset, and what its numbers amount to."""
