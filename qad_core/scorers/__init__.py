"""Anomaly scorers on any kernel, and the classical baselines. Higher is more anomalous."""
