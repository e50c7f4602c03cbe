#!/bin/sh
# Serve a Qwen3 model with vLLM on loopback: sh serve_vllm.sh [MODEL [PORT [more vLLM flags]]]
# vLLM and Prefect cannot share an environment, so uv makes ./vllm-env on the first start.
set -eu

model=${1:-Qwen/Qwen3-14B}
port=${2:-8000}
shift $(($# < 2 ? $# : 2))

if [ ! -x vllm-env/bin/vllm ]; then
  nvidia-smi -L >/dev/null 2>&1 || { echo "vLLM needs an NVIDIA GPU, and none answers." >&2; exit 2; }
  uv venv --no-project --allow-existing --python 3.12 vllm-env
  uv pip install --python vllm-env --torch-backend auto 'vllm>=0.36,<0.37'
fi

export PATH="$PWD/vllm-env/bin:$PATH" VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1
exec vllm serve "$model" --host 127.0.0.1 --port "$port" --max-model-len 32768 \
  --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3 "$@"
