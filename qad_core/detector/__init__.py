"""A detector for the user's own rows: scores, p-values, flags and their reasons."""
