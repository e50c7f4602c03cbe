"""A run: its spec, its stages, and the folder that it leaves."""
