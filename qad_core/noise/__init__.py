"""Kernels as a device measures them: shots, noise and mitigation."""
