"""The jobs that a density ratio is estimated for, one call each."""
