"""Independent components: the unmixing whose outputs share the least information."""
