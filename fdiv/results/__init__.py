"""From an `Outcome` to a Dataset, and from a Dataset to words."""
