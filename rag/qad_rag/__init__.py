"""Search in papers: an index on disk, read by keywords and by local embeddings together."""
