"""`qad data`: list and download datasets."""

import json
from typing import Annotated

import typer

from qad_app.options import AsJson


def data(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The dataset.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, or download one into the cache."""
    from qad_app.terminal.parts import show_table
    from qad_core.data.datasets import DATASETS, fetch

    if name is not None:
        path = fetch(name)
        print(json.dumps({"name": name, "path": str(path)}) if as_json else path)
        return
    descriptions = {key: dataset.description for key, dataset in DATASETS.items()}
    if as_json:
        print(json.dumps(descriptions, indent=2))
    else:
        show_table(["Dataset", "What it is"], descriptions.items())
