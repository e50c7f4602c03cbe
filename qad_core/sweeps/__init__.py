"""Sweeps: search a grid of specs on validation rows, then confirm the winner once."""
