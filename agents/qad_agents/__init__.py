"""Four agents that turn a question into a confirmed answer."""
