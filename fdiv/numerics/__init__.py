"""The maths that several tasks or built-in components share: arrays in and out."""
