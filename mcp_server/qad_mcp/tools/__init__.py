"""The tools, by subject. A tool's docstring is the description that a client reads."""
