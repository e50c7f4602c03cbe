"""The paper search's settings."""

from pathlib import Path

from pydantic import Field

from qad_core.base.settings import Settings

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


class PaperSettings(Settings):
    embedding_model: str = Field(
        default=DEFAULT_MODEL,
        description="The default model, a folder with model.onnx and tokenizer.json, or none.",
    )
    arxiv_url: str = "https://export.arxiv.org"

    @property
    def folder(self) -> Path:
        return self.private_folder("papers")
