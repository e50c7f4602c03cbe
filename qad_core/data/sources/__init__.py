"""One module per dataset: where it comes from, and how its files become a table."""
