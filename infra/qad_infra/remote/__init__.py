"""Runs and sweeps on another machine: this build goes there, and the run folder comes back."""
