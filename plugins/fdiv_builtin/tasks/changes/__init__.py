"""Change points: the sliding relative Pearson score, and the cutting of a series into segments."""
