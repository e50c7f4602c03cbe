"""The report: one offline page for a run, a sweep or several of them, from their folders alone."""
