"""A result in words, tables and charts, as values; and the renderers that show them."""
