"""The defaults, in a module that imports nothing, so that `qad agent --help` can show them."""

LLM_URL = "http://127.0.0.1:8000/v1"
MODEL = "Qwen/Qwen3-14B"

ROUNDS = 5
TRIALS_PER_ROUND = 6
TOOL_CALLS = 100
TOKENS = 100_000
SECONDS = 3600.0
DOLLARS = 10.0
LOCAL_SECONDS = 600.0
