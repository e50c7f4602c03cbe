"""Circuits and exact fidelity kernels. Needs only numpy, scipy and numba, and torch for CUDA."""
