"""Metrics of anomaly scores, and the verdict over seeds."""
