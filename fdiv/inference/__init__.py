"""Resampling tests, and the statistics that they run on."""
