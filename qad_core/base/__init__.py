"""Settings, errors and atomic writes."""
