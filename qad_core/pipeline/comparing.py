"""The one comparison loop: fit every method on each seed's training rows, and score its others."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from qad_core.base.arrays import Floats
from qad_core.pipeline.encoding import EncoderStep
from qad_core.pipeline.kernel_steps import Grams, KernelStep
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.runner import StageRunner
from qad_core.pipeline.stages import Encoded, SeedRows, baselines, encode, kernel, score

KernelWatcher = Callable[[str, int, Encoded, Grams], None]
"""Hears of each kernel's Grams, by its name and the seed, before they are let go."""


def kernel_names(methods: Mapping[str, MethodSteps]) -> dict[str, str]:
    """Name the kernel of each method that has one.

    `quantum:dense:gp` has the kernel `quantum:dense`. A second kernel under that name, such as
    the detector's, goes by its method's whole name.
    """
    names: dict[tuple, str] = {}
    found = {}
    # The detector's kernel comes last, so that the plain name stays with the others.
    for name, method in sorted(methods.items(), key=lambda item: not item[1].scorer.definition):
        if method.kernel:
            prefix = name.rpartition(":")[0]
            own = name if prefix in names.values() else prefix
            found[name] = names.setdefault((method.encoder, method.kernel), own)
    return found


class Contest:
    """Methods on the same rows. Those with a step in common share its work."""

    def __init__(self, rows: Mapping[int, SeedRows], runner: StageRunner | None = None) -> None:
        self._rows, self._runner = rows, runner or StageRunner()
        self._encoded: dict[EncoderStep, dict[int, Encoded]] = {}

    def encoded(self, step: EncoderStep) -> dict[int, Encoded]:
        """Return the rows after this encoder, by seed."""
        if step not in self._encoded:
            calls = [(rows, step, seed) for seed, rows in self._rows.items()]
            found = self._runner.map(encode, calls, step.kind)
            self._encoded[step] = dict(zip(self._rows, found, strict=True))
        return self._encoded[step]

    def scores(
        self, methods: Mapping[str, MethodSteps], watch: KernelWatcher | None = None
    ) -> dict[int, dict[str, Floats]]:
        """Return the query rows' scores, by seed and method."""
        kernels = kernel_names(methods)
        groups: dict[tuple[EncoderStep, KernelStep | None], list[str]] = defaultdict(list)
        for name in (*kernels, *(name for name in methods if name not in kernels)):
            groups[methods[name].encoder, methods[name].kernel].append(name)
        found: dict[tuple[int, str], Floats] = {}
        for (encoder, step), names in groups.items():
            shared = "raw" * names[0].startswith("raw:") if len(names) > 1 else names[0]
            label = kernels.get(names[0], shared)
            inputs = self._inputs(label, encoder, step, watch)
            wanted = [(seed, name) for seed in inputs for name in names]
            calls = [(*inputs[seed], methods[name].scorer, seed) for seed, name in wanted]
            results = self._runner.map(score if step else baselines, calls, label)
            found |= zip(wanted, results, strict=True)
            del inputs, calls  # Only one kernel's Grams are in memory, as the planner assumes.
        return {seed: {name: found[seed, name] for name in methods} for seed in self._rows}

    def _inputs(
        self, label: str, encoder: EncoderStep, step: KernelStep | None, watch: KernelWatcher | None
    ) -> dict[int, tuple]:
        encoded = self.encoded(encoder)
        if step is None:
            return {seed: (rows,) for seed, rows in encoded.items()}
        calls = [(rows, step, seed) for seed, rows in encoded.items()]
        grams = dict(zip(encoded, self._runner.map(kernel, calls, label), strict=True))
        if watch:
            for seed, own in grams.items():
                watch(label, seed, encoded[seed], own)
        return {seed: (grams[seed], rows) for seed, rows in encoded.items()}
