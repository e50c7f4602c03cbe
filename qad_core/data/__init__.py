"""Datasets: from a file or a download to a table, and from a table to a split."""
