# Model-labelled questions about the documents in $QAD_TEST_DATA/papers, each under the one document
# that answers it. They were written before the search was, and no setting is fitted to them.
pennylane_classical_kernels.txt:
  - Can a quantum circuit imitate the Gaussian kernel?
  - How many qubits are needed to cover the frequencies of a stationary kernel?
  - Why make a kernel periodic before looking at its spectrum?
pennylane_kernel_based_training.txt:
  - Which needs fewer circuit runs, an SVM with a quantum kernel or a variational classifier?
  - How can the overlap of two states be measured with half the qubits of a SWAP test?
  - Why can't variational circuits get all their gradients in one pass, as neural networks do?
pennylane_time_series_anomalies.txt:
  - How can abnormal behaviour in a signal over time be spotted with a quantum computer?
  - What does it mean to rewind a state with a learnt Hamiltonian?
  - How is the threshold on the anomaly score chosen?
pennylane_training_quantum_kernels.txt:
  - Is high kernel-target alignment enough to guarantee a good classifier?
  - How many entries of a symmetric kernel matrix really have to be computed?
qiskit_covariant_kernels.md:
  - Which kernels exploit symmetry when the data points are elements of a group?
  - What is a fiducial state and how is a good one found?
qiskit_quantum_autoencoder.md:
  - How do I squeeze a quantum state into fewer qubits and get it back?
  - What is the trash space compared with during training?
  - Can noisy pictures of handwritten digits be compressed by a circuit?
qiskit_quantum_kernel.md:
  - Can a quantum kernel group unlabelled points by spectral clustering?
  - Does kernel PCA make the ad hoc dataset linearly separable?
qiskit_quantum_kernel_trainer.md:
  - Which optimizer and loss function fit the parameters of a trainable kernel in Qiskit?
  - What fields does the result of QuantumKernelTrainer.fit have?
quantum_feature_maps_comparison.pdf:
  - How does the rotation factor of a feature map affect classification accuracy?
  - How do quantum kernels compare with random forests and naive Bayes on breast cancer data?
  - Which encoding function works best on the moon, circle and XOR datasets?
tfq_quantum_data.md:
  - How can labels be engineered so that classical models fail and quantum ones succeed?
  - What are projected quantum kernel features?
