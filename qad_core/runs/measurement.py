"""What a spec's shots, noise and device mean for one circuit: planned first, described after."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from qad_core.base.errors import QadError
from qad_core.devices.cost import device_time
from qad_core.devices.sources import device_source
from qad_core.noise.measurement import Measurement
from qad_core.noise.planner import NoisyCost
from qad_core.noise.simulators import NoiseModel, NoiseSimulator
from qad_core.noise.source import OverlapSource, n_pairs
from qad_core.pipeline.spec import DETECTOR
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import free_host_bytes
from qad_core.runs.spec import RunSpec
from qad_core.runs.summary import Measured

_VALUE_BYTES = 16  # per kernel value and scale: its chance and its sample
_MITIGATION_BYTES = 56  # per kernel value


def workload(spec: RunSpec) -> tuple[int, int | None]:
    """Return the circuits that the quantum kernels take in all seeds, and the shots of each."""
    q, (n_train, n_query) = spec.quantum, spec.data.gram_shape
    how = q.applied_mitigation
    each = 3 * (n_train + n_query) if q.kernel == "projected" else n_pairs(n_train, n_query)
    each *= len({scorer == DETECTOR for scorer in q.scorer_names})  # It has a kernel of its own.
    return each * len(how.measured_scales) * len(spec.seed_list), how.circuit_shots(q.shots)


def plan_measurement(
    spec: RunSpec, circuit: Circuit, executor: OverlapSource | None = None
) -> Measurement | None:
    """Return how the circuit's kernel is estimated, or None if it is exact. Refuse what cannot."""
    q, sizes = spec.quantum, spec.data.gram_shape
    if executor is not None and q.device is None:
        raise QadError("An executor measures on a device, so the spec must name quantum.device.")
    if not q.measured:
        return None
    how, source = q.applied_mitigation, executor
    n_scales, (circuits, shots) = len(how.measured_scales), workload(spec)
    if source is None and q.device is not None:
        source = device_source(q.device, circuits, shots)
    elif q.noise.active:
        source = NoiseModel(q.noise)
    how.check_tolerance(circuit.n_qubits)
    cost = NoisyCost(peak_bytes=0, seconds=0, bond=None)
    if isinstance(source, NoiseSimulator) and executor is None:
        cost = source.check_fits(circuit, *sizes, how, q.kernel)
    peak = cost.peak_bytes + n_pairs(*sizes) * (_VALUE_BYTES * n_scales + _MITIGATION_BYTES)
    if peak > 1e9 and peak > free_host_bytes():
        raise QadError(
            f"Measuring {n_pairs(*sizes):,} kernel values needs about {peak / 1e9:.3g} GB, and "
            f"{free_host_bytes() / 1e9:.0f} GB are free. Use fewer rows."
        )
    return Measurement(
        shots=shots,
        mitigation=how,
        source_name=None if source is None else source.name,
        source=source,
        on_device=executor is not None,
        cost=cost._replace(peak_bytes=peak),
    )


def describe(
    spec: RunSpec, measurement: Measurement, seeds: Sequence[Mapping[str, float]]
) -> Measured:
    """Sum up a finished run, from each seed's facts about the quantum kernel."""
    q, how, (circuits, shots) = spec.quantum, measurement.mitigation, workload(spec)
    simulated = "calibration" if q.device else "rates" if q.noise.active else "shots"
    flips = round(fmean(seed.get("bit_flips", 0) for seed in seeds))
    return Measured.model_validate(
        {
            "source": "device" if measurement.on_device else simulated,
            "device": q.device,
            "noise": q.noise.rates,
            "shots": shots and shots * len(how.measured_scales),
            "mitigation": how.model_dump(mode="json")
            | {"zne": how.extrapolation, "bit_flips": flips},
            "circuits": circuits,
            "total_shots": shots and shots * circuits,
            "device_seconds": shots and device_time(circuits, shots).seconds,
            "raw_error": fmean(seed["raw_error"] for seed in seeds),
            "error": fmean(seed["error"] for seed in seeds),
            "seconds": sum(seed["seconds"] - seed["exact_seconds"] for seed in seeds),
        }
    )
