"""From names and settings to checked components, and a `Recipe` that holds them."""
