"""What the kernel saw: the latent rows, its Gram beside the twins', and its concentration."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageTable
from qad_core.report.methods import family
from qad_core.runs.summary import Summary

MAX_POINTS = 1000  # per class
_AXES = 3
_CORE = 10.0  # training standard deviations


def latent_scatter(arrays: Mapping[str, np.ndarray]) -> Figure:
    labels, width = arrays["test_labels"][0], arrays["test_latent"].shape[2]
    # A split's rows are shuffled, so the first ones are a random sample.
    picked = [np.flatnonzero(labels == label)[:MAX_POINTS] for label in (0, 1)]
    latent = [arrays["test_latent"][0, rows, :_AXES] for rows in picked]
    furthest = max(np.abs(values).max() for values in latent)
    squeezed = furthest > _CORE
    ticks = [0, *(sign * 10**power for power in range(12) for sign in (1, -1))]

    def latent_axis(index: int) -> Json:
        marks = {"tickvals": np.arcsinh(ticks).tolist(), "ticktext": [f"{t:g}" for t in ticks]}
        return charts.axis(f"Latent value x{index}", **(marks if squeezed else {}))

    def view(i: int, j: int | None) -> Chart:
        data: list[Json] = []
        classes = ("Normal", charts.NORMAL, "circle"), ("Anomaly", charts.ANOMALY, "diamond")
        for (name, colour, symbol), rows, values in zip(classes, picked, latent, strict=True):
            placed = np.arcsinh(values) if squeezed else values
            data.append(
                {
                    "mode": "markers",
                    "name": name,
                    "x": charts.numbers(placed[:, i], 3),
                    "y": [name] * len(rows) if j is None else charts.numbers(placed[:, j], 3),
                    "customdata": arrays["test_rows"][0, rows].tolist(),
                    "marker": {"color": colour, "size": 6, "opacity": 0.6, "symbol": symbol},
                    "hovertemplate": "Row %{customdata}",
                }
            )
        yaxis = {} if j is None else latent_axis(j)
        return Chart(data, {"xaxis": latent_axis(i), "yaxis": yaxis, "height": 380})

    pairs = combinations(range(min(width, _AXES)), 2)
    shown = sum(map(len, picked))
    return Figure(
        "Latent scatter",
        f"The test rows of seed {arrays['seeds'][0]} after the encoder, in training standard "
        "deviations. Anomalies inside the normal cloud can only be found along other values."
        + (" The axes are logarithmic away from 0, to hold far outliers." if squeezed else ""),
        {f"x{i}, x{j}": view(i, j) for i, j in pairs} or {"": view(0, None)},
        thinned=(f"Shows {_AXES} of {width:,} latent values. " if width > _AXES else "")
        + (
            f"Shows {shown:,} of {len(labels):,} rows: at most {MAX_POINTS:,} of each class."
            if shown < len(labels)
            else ""
        ),
    )


def gram_heat_map(summary: Summary, arrays: Mapping[str, np.ndarray]) -> Figure:
    samples, labels = arrays["gram_samples"], arrays["gram_labels"]
    sizes = samples.shape[2], int((labels == 0).sum()), int(labels.sum())
    ends = np.cumsum(sizes)
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    layout = {
        "height": 380,
        "xaxis": charts.axis("Training rows, by latent x0", tickvals=[], showgrid=False),
        "yaxis": {
            "autorange": "reversed",
            "tickvals": (ends - np.divide(sizes, 2) - 0.5).tolist(),
            "ticktext": ["Training", "Normal<br>test rows", "Anomalies"],
            "ticklabelstandoff": 6,
            "showgrid": False,
        },
        "shapes": [
            across | {"y0": y, "y1": y, "line": {"color": charts.CLASSICAL, "width": 2}}
            for y in (ends[:2] - 0.5).tolist()
        ],
    }
    heat = {
        "type": "heatmap",
        "zmin": 0,
        "zmax": 1,
        "colorscale": charts.HEAT,
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 12}},
        "hovertemplate": "Kernel value %{z:.3f}<extra></extra>",
    }
    tabs = {
        "twin:rbf-matched": "Matched RBF",
        "twin:rbf-tuned": "Tuned RBF",
        "twin:product-auto": "No entanglers, own angles",
    }
    return Figure(
        "Gram heat map",
        "How alike the kernel finds two rows, from 0 (pale) to 1 (dark). In a useful kernel, "
        "normal test rows look like the training rows and anomalies are paler.",
        {
            tabs.get(name, family(name).title): Chart(
                [heat | {"z": charts.numbers(sample, 3)}], layout
            )
            for name, sample in zip(arrays["gram_kernels"].tolist(), samples, strict=True)
        },
        thinned=f"Shows {sizes[0]} of {summary.data.n_train:,} training rows and {len(labels)} of "
        f"{summary.data.n_test:,} test rows, of seed {arrays['seeds'][0]}.",
    )


def kernel_table(summary: Summary) -> PageTable:
    fields = {
        "qubits": Column("Qubits", ".4g"),
        "mean": Column("Mean value", ".3g"),
        "concentration": Column("Concentration", ".3g"),
        "bandwidth": Column("Bandwidth", ".3g"),
        "max_angle": Column("Largest angle", ".3g"),
        "gamma": Column("Gamma", ".3g"),
        "seconds": Column("Seconds a seed", ".2g"),
    }
    return PageTable(
        "Kernels",
        "Means over seeds. Concentration is the variance of the kernel's values between training "
        "rows: near 0, every row looks equally like every other and a device could not tell them "
        "apart without very many shots.",
        [Column("Kernel"), *fields.values()],
        [
            [name, *(getattr(kernel, field) for field in fields)]
            for name, kernel in summary.kernels.items()
        ],
    )
