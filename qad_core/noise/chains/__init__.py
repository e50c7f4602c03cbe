"""Noisy kernels at any width: states and measurements as chains of tensors in the Pauli basis."""
