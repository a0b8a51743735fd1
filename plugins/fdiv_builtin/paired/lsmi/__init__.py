"""Least-squares mutual information, and the log-linear ratio on what it finds."""
