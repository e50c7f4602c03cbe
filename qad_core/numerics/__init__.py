"""Compiling, threads and distances, which every numerical part shares."""
