"""The statevector and MPS methods on torch tensors, with fused kernels in Triton."""
