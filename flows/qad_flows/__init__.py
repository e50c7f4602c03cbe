"""Runs and sweeps as Prefect flows."""
