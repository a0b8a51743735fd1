"""The ratio of simulated pairs to shuffled ones, as the likelihood over the evidence."""
