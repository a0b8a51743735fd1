"""What users keep: saved files, and the pickles of earlier releases."""
