"""Compare two samples by their density ratio and f-divergence."""
