"""Trained kernels: gradients of a Gram matrix, the loss, and the descent."""
