"""Fidelities from one full state per row and matrix products."""
