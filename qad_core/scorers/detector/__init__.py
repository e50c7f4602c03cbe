"""The scorer `detector`: a kernel term, a term for each column, and penalties for changes."""
