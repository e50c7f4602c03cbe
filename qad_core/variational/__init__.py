"""Trainable circuits: an adjoint simulator, optimisers and the models built on them."""
