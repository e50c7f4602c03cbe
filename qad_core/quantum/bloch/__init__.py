"""Each qubit's Bloch vector (⟨X⟩, ⟨Y⟩, ⟨Z⟩), from statevectors or from an MPS."""
