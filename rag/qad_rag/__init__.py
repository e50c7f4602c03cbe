"""An index of papers, and search over it."""
