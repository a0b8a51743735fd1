"""From a `Recipe` and encoded rows to an `Outcome`: search, tune, fit and test."""
