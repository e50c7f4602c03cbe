"""Time the compression study, and set its results beside the published ones.

python benchmarks/compression.py speed     one repeat of the hard board, against JAX
python benchmarks/compression.py results   the published, reference and corrected tables
python benchmarks/compression.py rounding  how far rounding alone moves the reference's means
"""

import argparse
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from timing import best_seconds, shown

from qad_core import study
from qad_core.runs.store import SavedRun
from qad_core.studies.compression import STUDY
from qad_core.studies.compression.hardware import gate_counts
from qad_core.studies.compression.samples import open_source
from qad_core.studies.compression.trials import CompressionTrial, variants
from qad_core.variational.learner.ansatz import Ansatz
from qad_core.variational.learner.density import DensityModel
from qad_core.variational.learner.pure import PureModel

ONE_REPEAT = {"data.boards": ["hard"], "pure.repeats": 1, "density.repeats": 1}
TERMS = [0, 1, 3, 6, 9, 12]
PUBLISHED = {
    ("pure", "easy"): [0.523, 0.957, 0.953, 0.963, 0.957, 0.940],
    ("pure", "medium"): [0.643, 0.973, 0.950, 0.953, 0.953, 0.947],
    ("pure", "hard"): [0.493, 0.847, 0.927, 0.907, 0.900, 0.873],
    ("density, zero prior", "easy"): [0.572, 0.950, 0.944, 0.939, 0.939, 0.944],
    ("density, zero prior", "medium"): [0.717, 0.972, 0.961, 0.939, 0.922, 0.911],
    ("density, zero prior", "hard"): [0.511, 0.817, 0.883, 0.844, 0.856, 0.872],
}


class JaxModel(PureModel):
    """The two-qubit learner with each whole fit in one compiled `scan`, and the mask as data."""

    def __init__(self) -> None:
        import jax
        import jax.numpy as jnp
        from qiskit.quantum_info import Pauli

        super().__init__(Ansatz())
        jax.config.update("jax_enable_x64", True)

        def apply(pauli, states):
            matrix = Pauli(pauli).to_matrix()
            return states[np.abs(matrix).argmax(axis=1)] * matrix.sum(axis=1)[:, None]

        def loss(parameters, x, labels):
            states = jnp.zeros((4, len(labels)), complex).at[0].set(1)
            for d in range(4):
                encoding = zip(("YI", "ZI", "IY", "IZ"), np.pi * x.repeat(2, axis=0), strict=True)
                angles = *parameters[4 * d : 4 * d + 4], *parameters[16 + 3 * d : 19 + 3 * d]
                trained = zip(("XI", "ZI", "IX", "IZ", "XX", "YY", "ZZ"), angles, strict=True)
                for pauli, angle in (*(() if d % 2 else encoding), *trained):
                    turned = apply(pauli, states)
                    states = jnp.cos(angle / 2) * states - 1j * jnp.sin(angle / 2) * turned
            read = [(states.conj() * apply(p, states)).real.sum(0) for p in self.ansatz.observables]
            logits = parameters[28:32] @ jnp.array(read) + parameters[32]
            return jnp.mean(jnp.logaddexp(0, logits) - labels * logits)

        @partial(jax.jit, static_argnums=4)
        def descend(parameters, free, x, labels, steps, rate):
            def step(carry, t):
                parameters, m, v = carry
                gradient = free * jax.grad(loss)(parameters, x, labels)
                m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient**2
                move = m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)
                return (parameters - rate * move, m, v), None

            start = parameters, 0 * parameters, 0 * parameters
            return jax.lax.scan(step, start, jnp.arange(1, steps + 1))[0][0]

        self._jitted = descend

    def _descend(self, parameters, free, batch, steps, rate):
        x = 2 / np.pi * np.angle(batch.rows.view(complex)).T[self._feature_columns]
        parameters[:] = self._jitted(parameters, free, x, batch.labels, steps, rate)

    @property
    def _feature_columns(self):
        """Find where the encoded rows hold each feature's angle."""
        return np.abs(self.encode(np.eye(2)).view(complex).imag).argmax(axis=1)


def speed(out: str) -> None:
    spec = STUDY.load("reference")
    sample = open_source(spec.data, spec.published).sample("hard", 0, 2)
    pure, density = variants(spec)

    def repeat(variant):
        trial = CompressionTrial(variant, sample, spec.learning_rate)
        fits = trial.greedy()
        frontier = [trial.measure(fit) | gate_counts(spec, trial, fit) for fit in fits]
        return frontier, list(trial.published_ablation(fits))

    print("One repeat of the hard board: frontier, gate counts and ablation")
    print("  pure, 14,100 steps:", shown(best_seconds(lambda: repeat(pure))))
    print("  density, 9,000 steps:", shown(best_seconds(lambda: repeat(density))))
    whole = partial(study, "compression", "reference", ONE_REPEAT, out=out)
    print("  both, with baselines, back ends and the page:", shown(best_seconds(whole)))
    sets = [word for key, value in ONE_REPEAT.items() for word in ("--set", f"{key}={value}")]
    command = [Path(sys.executable).with_name("qad"), "study", "compression", "reference", *sets]
    cold = partial(
        subprocess.run, [*command, "--direct", "--out", out], check=True, capture_output=True
    )
    print("  the same as a command, with its imports:", shown(best_seconds(cold)))

    peer = pure._replace(model=JaxModel())
    ours, theirs = (
        CompressionTrial(v, sample, 0.05).from_scratch(0, None, 50) for v in (pure, peer)
    )
    np.testing.assert_allclose(ours.parameters, theirs.parameters, atol=1e-6)
    first = best_seconds(lambda: repeat(peer), budget=0, least=1)
    again = best_seconds(lambda: repeat(peer), budget=0, least=1)
    print(f"  pure, trained by JAX: {shown(first)} with compiling, then {shown(again)}")

    print("One training step on 140 rows")
    for kind, widths in (PureModel, (2, 4, 8, 12)), (DensityModel, (2, 4, 6)):
        for n in widths:
            model = kind(Ansatz(n))
            batch = model.batch(sample.train.features[:, np.arange(n) % 2], sample.train.labels)
            steps = max(1, int(0.05 / model.step_seconds(140)))
            seconds = best_seconds(partial(model.train, model.start(0), batch, steps, 0.05)) / steps
            print(f"  {kind.__name__}, {n} qubits: {shown(seconds)}")


def results(out: str) -> None:
    tables = {}
    for preset in "reference", "default":
        start = perf_counter()
        summary = study("compression", preset, out=out)
        print(f"{preset}, {shown(perf_counter() - start)}: {summary.answer}\n")
        tables[preset] = SavedRun(Path(summary.folder)).tables()
    frontiers = {"published": pd.DataFrame(PUBLISHED, TERMS).T.rename_axis(["model", "task"])}
    for preset, found in tables.items():
        frontiers[preset] = found["frontier"].pivot_table("accuracy", ["model", "task"], "terms")[
            TERMS
        ]
    show(
        pd.concat(frontiers)
        .reorder_levels([1, 2, 0])
        .sort_index(level=[0, 1], sort_remaining=False)
    )
    print("Largest distance of the reference from the published means")
    show((frontiers["reference"] - frontiers["published"]).abs().max(axis=1))
    for preset, found in tables.items():
        print(preset)
        hard = {key: t[t["task"] == "hard"] for key, t in found.items() if "task" in t}
        sweep = hard["lambda_sweep"].query("model == 'pure'")
        show(sweep.groupby("lambda")[["gates", "accuracy"]].mean().T)
        sizes = ["gates", "fewest_gates", "accuracy", "acceptance"]
        show(hard["chosen"].groupby("model")[sizes].mean())
        show(hard["frontier"].groupby(["model", "terms"])[sizes].mean().groupby("model").tail(1))
        show(found["baselines"].pivot_table("accuracy", "method", "task"))
        for key in "rivals", "ablation_tests", "pooled_inference":
            show(found[key])


def rounding(out: str) -> None:
    """Move every feature by about 1e-13, twenty times, and prune again."""
    spec, rng, ranges = STUDY.load("reference"), np.random.default_rng(0), {}
    boards = open_source(spec.data, spec.published)

    def frontier(variant, task, repeat):
        sample = boards.sample(task, repeat, 2)
        sample.train.features[:] += rng.normal(0, 1e-13, sample.train.features.shape)
        trial = CompressionTrial(variant, sample, spec.learning_rate)
        fits = trial.greedy()
        return [trial.measure(fits[terms])["accuracy"] for terms in TERMS]

    for variant, task in product(variants(spec), boards.tasks):
        repeats, key = range(variant.schedule.repeats), (variant.name, task)
        means = np.mean([[frontier(variant, task, r) for r in repeats] for _ in range(20)], axis=1)
        ranges[*key, "published"] = PUBLISHED[key]
        for summary in np.min, np.mean, np.max:
            ranges[*key, summary.__name__] = summary(means, axis=0)
    show(pd.DataFrame(ranges, TERMS).T)


def show(table: pd.DataFrame | pd.Series) -> None:
    print(table.to_string(float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, results, rounding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=parts)
    with TemporaryDirectory() as folder:
        parts[parser.parse_args().what](folder)
