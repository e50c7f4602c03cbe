"""Sentence embeddings from a small ONNX model on the CPU."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_rag.settings import DEFAULT_MODEL

_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_MAX_TOKENS = 256


class Embedder:
    """A mean-pooled sentence model. `name` changes whenever its vectors would."""

    def __init__(self, name: str, weights: Path, tokenizer: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts run side by side, which scales better.
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def embed(self, text: str) -> NDArray[np.float32]:
        """Return a unit vector.

        Texts go through one at a time: nothing is padded, and a quantised model's result for one
        text would otherwise depend on the others in its batch.
        """
        tokens = self._tokenizer.encode(text)
        ids = np.array([tokens.ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        vector = self._session.run(None, feed)[0][0].mean(axis=0, dtype=np.float32)
        return vector / np.linalg.norm(vector)

    def embed_all(self, texts: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            yield from pool.map(self.embed, texts)


@cache
def load(model: str) -> Embedder | str:
    """Return the model that the setting names, or the reason why search goes by keywords alone."""
    if model.lower() == "none":
        return "QAD_EMBEDDING_MODEL is none."
    if model != DEFAULT_MODEL:
        return _from_folder(Path(model).expanduser().resolve())
    try:
        files = [_from_hub(name) for name in _FILES]
    except Exception as error:  # The hub's client raises its HTTP library's errors as they are.
        return (
            f"The embedding model {model} (24 MB) could not be downloaded ({type(error).__name__})."
            " Try again with a network, or set QAD_EMBEDDING_MODEL to a folder that holds it."
        )
    return Embedder(f"{model}@{_REVISION}", *files)


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    if not hub.try_to_load_from_cache(DEFAULT_MODEL, name, revision=_REVISION):
        # With no network this fails at once, where a download would keep trying for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(DEFAULT_MODEL, name, revision=_REVISION))
    return Path(hub.hf_hub_download(DEFAULT_MODEL, name, revision=_REVISION))


def _from_folder(folder: Path) -> Embedder:
    weights, tokenizer = folder / "model.onnx", folder / "tokenizer.json"
    try:
        status = weights.stat()
        return Embedder(f"{weights}:{status.st_size}:{status.st_mtime_ns}", weights, tokenizer)
    except Exception as error:  # Neither library has a base class for its errors.
        raise QadError(
            f"QAD_EMBEDDING_MODEL must be {DEFAULT_MODEL}, none, or a folder with model.onnx and "
            f"tokenizer.json. Reading {folder} failed: {error}"
        ) from error
