"""What every stage may use: errors, limits, wording and small services."""
