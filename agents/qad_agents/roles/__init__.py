"""The four roles. Each step takes a `Turn`, changes its case, and names the next step."""
