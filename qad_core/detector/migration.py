"""Detector models of earlier format versions, as today's records."""

from typing import Any

import numpy as np

from qad_core.base.model_file import build
from qad_core.encoders.detector import Space
from qad_core.encoders.encoder import Unchanged
from qad_core.encoders.scaling import Standardiser
from qad_core.pipeline.kernels import CircuitKernel
from qad_core.scorers.detector.scorer import DetectorScorer

# Version 1 left these constants to the code.
_LANDMARKS = {"neighbours": 16, "noise": 0.01, "decay": 0.3, "near_share": 0.05}
_RARITY = {"window": 0.35}


def upgrade(model: Any, version: int) -> Any:
    return _from_version_1(model) if version == 1 else model


def _from_version_1(model: Any) -> Any:
    old = model["ranker"]["scorer"]
    mean, scale, terms = old["standardiser"]["mean"], old["standardiser"]["scale"], old["terms"]
    varying = np.flatnonzero(old["penalties"] == 0)
    space: Space | Unchanged = Unchanged()
    kernel, latents = None, np.empty((0, 0))
    if terms is not None:
        space, landmarks = build(Space, terms.pop("space")), terms["landmarks"]
        kernel, latents = build(CircuitKernel, landmarks.pop("kernel")), landmarks.pop("latents")
        landmarks |= _LANDMARKS
        terms["rarity"] |= _RARITY
    encoder = {
        "inputs": Standardiser(mean[varying], scale[varying]),
        "reduce": space,
        "latents": Standardiser.unchanged(latents.shape[1]),
    }
    scorer = {"usual": mean, "penalties": old["penalties"], "varying": varying, "terms": terms}
    return {
        "settings": model["settings"],
        "name": f"quantum:{model['settings']['feature_map']}:detector",
        "method": {
            "encoding": {
                "columns": model["ranker"]["columns"],
                "used": varying,
                "encoder": encoder,
            },
            "kernel": kernel,
            "landmarks": latents,
            "scorer": build(DetectorScorer, scorer),
        },
        "calibration": model["calibration"],
    }
