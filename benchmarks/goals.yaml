# Goals with their right readings, as `qad sweep --ask` takes them. [] is a goal to refuse.
# A language model wrote and labelled them. The rules were tuned on `tuning` alone.
tuning:
  "Would quantum still beat classical methods with 500 shots?":
    ["best quantum.shots=500"]
  "Does the hardware-efficient circuit do better than LOF?":
    ["best quantum.feature_map=hardware_efficient against=lof"]
  "can quantum outperform isolation forest here":
    ["best against=isolation_forest"]
  "Check if iqp or zz can outdo classical detectors.":
    ["best quantum.feature_map=iqp,zz"]
  "Does a quantum kernel beat classical detectors on the fraud data?":
    ["best"]
  "I'd like to know whether the zz feature map has an edge over conventional anomaly detectors.":
    ["best quantum.feature_map=zz"]
  "Quantum or classical: who comes out ahead on the LHC data?":
    ["best"]
  "Does the projected kernel beat an RBF kernel?":
    ["best quantum.kernel=projected against=twin:rbf"]
  "Is a bandwidth of 0.1 or 1 the better choice?":
    ["compare quantum.bandwidth=0.1,1"]
  "Which works better, ring or linear entanglement?":
    ["compare quantum.entanglement=ring,linear"]
  "Does error mitigation make a difference on fake_torino?":
    ["compare quantum.mitigation=default,none quantum.device=fake_torino"]
  "gp vs knn as the scorer":
    ["compare quantum.scorers=gp,knn"]
  "Does my circuit mine.json score higher than iqp?":
    ["compare quantum.feature_map=mine.json,iqp"]
  "Should I compress with PCA or an autoencoder?":
    ["compare encoder.kind=pca,autoencoder"]
  "Do the entangling gates in the zz map contribute anything?":
    ["compare entanglers quantum.feature_map=zz"]
  "Compare 4 and 8 qubits on the demo.":
    ["compare quantum.qubits=4,8"]
  "lowest shot count for auc 0.8":
    ["least quantum.shots mark=0.8"]
  "Minimum number of qubits for 90% AUC with iqp":
    ["least quantum.qubits mark=0.9 quantum.feature_map=iqp"]
  "What's the smallest training set that gets ROC-AUC above 0.85?":
    ["least data.n_train mark=0.85"]
  "Are 3 qubits enough to reach 0.8?":
    ["least quantum.qubits=3 mark=0.8"]
  "How much training data does the dense map need to hit 0.97?":
    ["least data.n_train mark=0.97 quantum.feature_map=dense"]
  "Of 2, 4 or 8 qubits, what is the least that clears 0.93?":
    ["least quantum.qubits=2,4,8 mark=0.93"]
  "On fake_fez, how many shots are required to achieve 0.9?":
    ["least quantum.shots mark=0.9 quantum.device=fake_fez"]
  "Could we run this on an actual quantum computer with a thousand shots?":
    ["survives quantum.device=fake_fez quantum.shots=1000"]
  "How badly does a gate error rate of 0.005 degrade the zz map?":
    ["survives quantum.noise=0.005 quantum.feature_map=zz"]
  "Can the projected kernel tolerate a readout error of 2%?":
    ["survives quantum.noise.readout=0.02 quantum.kernel=projected"]
  "Is shot noise a problem on KDD?":
    ["survives quantum.shots=1024"]
  "Check that the results hold on IBM Brisbane.":
    ["survives quantum.device=fake_brisbane"]
  "What happens to the ROC-AUC on fake_manila?":
    ["survives quantum.device=fake_manila"]
  "Are 256 shots enough?":
    ["survives quantum.shots=256"]
  "How few qubits reach 0.95, and what would a GPU cost?":
    ["least quantum.qubits mark=0.95"]
  "Tell me if quantum beats classical and whether entanglement matters.":
    ["best", "compare entanglers"]
  "First check whether zz wins; then find how few shots give 0.9.":
    ["best quantum.feature_map=zz", "least quantum.shots mark=0.9 quantum.feature_map=zz"]
  "Does entanglement help? How few qubits reach 0.9?":
    ["compare entanglers", "least quantum.qubits mark=0.9"]
  "Is dense better than angle, and is either better than classical?":
    ["compare quantum.feature_map=dense,angle", "best quantum.feature_map=dense,angle"]
  "How many qubits do I need?":
    []
  "Would it work on IonQ with 1,000 shots?":
    []
  "Does quantum beat XGBoost on fraud?":
    []
  "Is the QAOA map better than iqp?":
    []
  "Summarise the literature on quantum kernels.":
    []
  # These were held aside at first, until two of them showed faults.
  "How does a 6-qubit dense map stack up against the baselines?":
    ["best quantum.qubits=6 quantum.feature_map=dense"]
  "Is IQP better than the best classical method on KDD?":
    ["best quantum.feature_map=iqp"]
  "With only 4 qubits, does the quantum side still win?":
    ["best quantum.qubits=4"]
  "Does ladder.qasm beat the classical baselines?":
    ["best quantum.feature_map=ladder.qasm"]
  "Do classical detectors beat quantum ones on kdd?":
    ["best"]
  "Is there any quantum advantage on my dataset?":
    ["best"]
  "We only have 100 training rows. Does quantum win then?":
    ["best data.n_train=100"]
  "Is it worth using a quantum kernel for our payment logs?":
    ["best"]
  "Is iqp better than zz?":
    ["compare quantum.feature_map=iqp,zz"]
  "Test the dense map with and without entanglement.":
    ["compare entanglers quantum.feature_map=dense"]
  "Projected or fidelity kernel for KDD?":
    ["compare quantum.kernel=projected,fidelity"]
  "Which is best: dense, iqp or angle?":
    ["compare quantum.feature_map=dense,iqp", "compare quantum.feature_map=dense,angle", "compare quantum.feature_map=iqp,angle"]
  "Are two repetitions better than one?":
    ["compare quantum.reps=2,1"]
  "At 6 qubits, does the autoencoder improve on PCA?":
    ["compare encoder.kind=autoencoder,pca quantum.qubits=6"]
  "Would I gain anything by switching to the projected kernel?":
    ["compare quantum.kernel=projected,fidelity"]
  "Does entanglement help on the fraud data?":
    ["compare entanglers"]
  "Find the fewest shots at which the projected kernel stays over 0.9.":
    ["least quantum.shots mark=0.9 quantum.kernel=projected"]
  "How many shots do I need for an AUC of 0.95?":
    ["least quantum.shots mark=0.95"]
  "How few qubits and training rows give 0.92 on the fraud data?":
    ["least quantum.qubits mark=0.92", "least data.n_train mark=0.92"]
  "I need an AUC of at least 0.88. How many qubits does that take?":
    ["least quantum.qubits mark=0.88"]
  "How few qubits reach 0.9 on KDD?":
    ["least quantum.qubits mark=0.9"]
  "How narrow can the circuit be and still score 0.9?":
    ["least quantum.qubits mark=0.9"]
  "With 4 qubits, how few training examples suffice for 0.9?":
    ["least data.n_train mark=0.9 quantum.qubits=4"]
  "Is the iqp kernel robust to 1% depolarising noise?":
    ["survives quantum.noise=0.01 quantum.feature_map=iqp"]
  "Would it work on IBM with 1,000 shots?":
    ["survives quantum.device=fake_fez quantum.shots=1000"]
  "Does it stay within 0.02 of the exact kernel at 500 shots?":
    ["survives quantum.shots=500 tolerance=0.02"]
  "How much do I lose with only 100 shots?":
    ["survives quantum.shots=100"]
  "Does it still work on fake_fez without error mitigation?":
    ["survives quantum.device=fake_fez quantum.mitigation=none"]
  "Does the detector survive real hardware?":
    ["survives quantum.device=fake_fez"]
  "Will the 4-qubit model hold up on ibm_torino at 4k shots?":
    ["survives quantum.device=fake_torino quantum.shots=4000 quantum.qubits=4"]
  "I use the covariant map. Does it beat kNN, and is it still fine with 200 shots?":
    ["best quantum.feature_map=covariant against=knn", "survives quantum.shots=200 quantum.feature_map=covariant"]
  "PCA or autoencoder, and would it work on fake_fez?":
    ["compare encoder.kind=pca,autoencoder", "survives quantum.device=fake_fez"]
  "Does quantum win on the demo, and why?":
    ["best"]
  "Projected or fidelity? Also, which one is faster?":
    ["compare quantum.kernel=projected,fidelity"]
  "Does iqp beat classical detectors, and does it survive 1,000 shots?":
    ["best quantum.feature_map=iqp", "survives quantum.shots=1000 quantum.feature_map=iqp"]
  "Is the quantum kernel faster than an SVM?":
    []
  "What is the weather in Geneva tomorrow?":
    []
  "Which rows of my file are anomalies?":
    []
  "Why does the quantum kernel lose on KDD?":
    []
  "Does iqp have a better F1 score than classical detectors?":
    []
held_aside:
  "On the fraud set, is a quantum kernel more accurate than classical detectors?":
    ["best"]
  "Can the covariant map outperform the classical baselines with 6 qubits?":
    ["best quantum.feature_map=covariant quantum.qubits=6"]
  "quantum vs classical on lhc":
    ["best"]
  "Does a quantum kernel do any better than a one-class SVM?":
    ["best against=rbf_ocsvm"]
  "Please test whether the angle map wins on my table.":
    ["best quantum.feature_map=angle"]
  "Is the dense map competitive with traditional methods on fake_fez?":
    ["best quantum.feature_map=dense quantum.device=fake_fez"]
  "Should our team bother with quantum kernels, or stick to classical ones?":
    ["best"]
  "Does zz lose to isolation forest?":
    ["best quantum.feature_map=zz against=isolation_forest"]
  "Is entanglement really necessary for KDD?":
    ["compare entanglers"]
  "Fidelity versus projected kernel at 4 qubits":
    ["compare quantum.kernel=fidelity,projected quantum.qubits=4"]
  "Which encoder should I pick, the autoencoder or PCA?":
    ["compare encoder.kind=autoencoder,pca"]
  "Does the covariant map outperform hardware_efficient?":
    ["compare quantum.feature_map=covariant,hardware_efficient"]
  "Are 12 qubits any better than 6 qubits?":
    ["compare quantum.qubits=12,6"]
  "Does kernel PCA or the quantum SVM score higher?":
    ["compare quantum.scorers=kpca,qsvm"]
  "Is iqp worse off without its entanglers?":
    ["compare entanglers quantum.feature_map=iqp"]
  "Do I get better results with 200 or 500 training rows?":
    ["compare data.n_train=200,500"]
  "What is the minimal qubit count that achieves an AUC of 0.9?":
    ["least quantum.qubits mark=0.9"]
  "How many training samples before ROC-AUC passes 0.95?":
    ["least data.n_train mark=0.95"]
  "Fewest shots for 0.85 with the zz map?":
    ["least quantum.shots mark=0.85 quantum.feature_map=zz"]
  "Can I reach 0.9 with just 2 qubits?":
    ["least quantum.qubits=2 mark=0.9"]
  "How little data can I train on and keep 0.9?":
    ["least data.n_train mark=0.9"]
  "We want 95% ROC-AUC on fraud. What is the smallest number of qubits?":
    ["least quantum.qubits mark=0.95"]
  "How many qubits does the projected kernel require for 0.93?":
    ["least quantum.qubits mark=0.93 quantum.kernel=projected"]
  "Would the kernel hold up on ibm_marrakesh?":
    ["survives quantum.device=fake_marrakesh"]
  "How much worse does it get at 50 shots?":
    ["survives quantum.shots=50"]
  "Does dense withstand 0.5% gate error with 2,000 shots?":
    ["survives quantum.noise=0.005 quantum.shots=2000 quantum.feature_map=dense"]
  "Is this usable on today's noisy devices?":
    ["survives quantum.device=fake_fez"]
  "Run it on fake_sherbrooke with 8k shots and tell me what is lost.":
    ["survives quantum.device=fake_sherbrooke quantum.shots=8000"]
  "Will a 3-qubit iqp circuit still work with 10000 shots?":
    ["survives quantum.shots=10000 quantum.qubits=3 quantum.feature_map=iqp"]
  "Does it cope with a two-qubit error of 1%?":
    ["survives quantum.noise.two_qubit=0.01"]
  "Does zz beat classical methods, and will it work on IBM?":
    ["best quantum.feature_map=zz", "survives quantum.device=fake_fez quantum.feature_map=zz"]
  "iqp or dense? And how few qubits reach 0.85?":
    ["compare quantum.feature_map=iqp,dense", "least quantum.qubits mark=0.85"]
  "Does entanglement matter, and how long does the simulation take?":
    ["compare entanglers"]
  "Is quantum better than classical here? If so, does it survive 500 shots?":
    ["best", "survives quantum.shots=500"]
  "How few training rows reach 0.9, and does the autoencoder help?":
    ["least data.n_train mark=0.9", "compare encoder.kind=autoencoder,pca"]
  "Write me a poem about qubits.":
    []
  "Does quantum outperform a random forest?":
    []
  "What recall does the iqp kernel get on KDD?":
    []
  "How many shots should I use?":
    []
  "Is a Rigetti chip better than fake_fez?":
    []
