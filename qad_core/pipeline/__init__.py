"""A method as one chain of fitted steps: its twins, how methods are compared, and its file."""
