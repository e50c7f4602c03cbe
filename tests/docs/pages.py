"""The manual's pages and their fenced blocks.

`sh`, `python` and `yaml` blocks are run. One that needs a server, money, a download or the user's
own file is `text` or `console`.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
RUN = ("sh", "python", "yaml")

# These pages have a test file of their own, so that two workers share the examples.
STUDIES = ["studies.md", "kernel-studies.md", "compression.md", "agents.md"]


def text(page):
    return PAGES[page].read_text("utf-8")


def blocks(page):
    return FENCE.findall(text(page))


def lines(block):
    return block.replace("\\\n", "").splitlines()
