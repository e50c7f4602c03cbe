"""Check the planner's choice against every engine's measured time, on random jobs.

uv run python benchmarks/planner.py [--jobs 50] [--seed 0] [--backend cuda]
"""

import argparse
from itertools import islice

import numpy as np
from timing import best_seconds, shown

from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS, feature_circuit
from qad_core.quantum.planner import options, plan

LONGEST = 0.3  # seconds, as planned
WORTH_TIMING = 6  # times the chosen plan's estimate


def random_jobs(rng: np.random.Generator, backend: str):
    while True:
        name, entanglement = rng.choice(list(MAPS)), rng.choice(list(ENTANGLEMENTS))
        n_qubits, reps = int(rng.integers(2, 21)), int(rng.integers(1, 5))
        n_train, n_test = (int(n) for n in np.exp(rng.uniform(np.log(20), np.log(3000), 2)))
        circuit = feature_circuit(name, n_qubits, reps, entanglement)
        chosen = plan(circuit, n_train, n_test, backend)
        if chosen.seconds < LONGEST:
            label = f"{name} {entanglement}, {n_qubits} qubits, {reps} reps, {n_train} × {n_test}"
            yield label, chosen, *(rng.normal(size=(n, n_qubits)) for n in (n_train, n_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    jobs = random_jobs(np.random.default_rng(arguments.seed), arguments.backend)
    losses = []
    for label, chosen, train, test in islice(jobs, arguments.jobs):
        measured = {
            option: best_seconds(lambda o=option, a=train, b=test: grams(o, a, b), 0.1, least=3)
            for option in options(chosen.circuit, len(train), len(test), chosen.device)
            if option.seconds <= WORTH_TIMING * chosen.seconds
        }
        losses.append(measured[chosen] / min(measured.values()))
        times = (
            f"{o.variant} {shown(s)} (planned {shown(o.seconds)})" for o, s in measured.items()
        )
        print(f"{losses[-1]:.2f}x  {label}: took {chosen.variant};", ", ".join(times), flush=True)
    print(f"The choice was at worst {max(losses):.2f}x slower than the best engine.")


if __name__ == "__main__":
    main()
