"""Pages cut into passages by llama-index. Importing it takes seconds, so only indexing does."""

import re

from llama_index.core.node_parser import SentenceSplitter

from qad_rag.store import StoredPassage

# About 200 of the embedding model's tokens, which reads 256.
_CHARACTERS = 800
_OVERLAP = 120
# The splitter slows down with the square of a text's length, so it gets blocks of whole lines.
_BLOCK = re.compile(r"(?s).{1,50000}\Z|.{1,50000}\n\n|.{1,50000}\s|.{1,50000}")
# A table's row counts as a sentence. An empty last piece would make the splitter recurse for ever.
_SENTENCE_END = re.compile(r"(?:(?<=[.?!]\s)|(?<=\|\n))(?!\Z)")


def split(pages: list[str], *, numbered: bool) -> list[StoredPassage]:
    """Cut at paragraphs and sentences, never across pages. `numbered` gives pages, else lines."""
    splitter = SentenceSplitter(
        chunk_size=_CHARACTERS,
        chunk_overlap=_OVERLAP,
        tokenizer=list,
        paragraph_separator="\n\n",
        chunking_tokenizer_fn=_SENTENCE_END.split,
    )
    pieces = []
    for number, page in enumerate(pages, start=1):
        start, line = 0, 1
        for block in _BLOCK.findall(page):
            for text in filter(None, splitter.split_text(block)):
                # Passages overlap, so the next starts after this one's start, not its end.
                found = max(start, page.find(text, start))
                line += page.count("\n", start, found)
                start = found + 1
                pieces.append(
                    StoredPassage(number, None, text)
                    if numbered
                    else StoredPassage(None, line, text)
                )
    return pieces
