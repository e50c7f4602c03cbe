"""A method as one chain of fitted steps: its twins, and how methods are compared."""
