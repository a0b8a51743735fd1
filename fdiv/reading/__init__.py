"""A file or a container becomes a `Table` here, and nowhere else."""
