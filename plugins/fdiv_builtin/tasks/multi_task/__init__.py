"""One model of many samples: which task a row belongs to."""
