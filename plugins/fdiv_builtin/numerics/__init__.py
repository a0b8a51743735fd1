"""The maths that several built-ins share. It is no plugin."""
