#!/bin/sh
# Serve a Qwen3 model with vLLM on loopback: sh serve_vllm.sh [MODEL [PORT [more vLLM flags]]]
# vLLM and Prefect cannot share an environment, so uv makes ./vllm-env on the first start.
set -eu

model=${1:-Qwen/Qwen3-14B}
port=${2:-8000}
shift $(($# < 2 ? $# : 2))

fail() { echo "$1" >&2; exit 2; }

driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>&1) ||
  fail "vLLM needs an NVIDIA GPU, and none answers: $driver"
driver=${driver%%.*}
# From 0.20 on, vLLM's default build is for CUDA 13, whichever torch is installed beside it.
if [ "$driver" -ge 580 ]; then build='vllm==0.36.*'
elif [ "$driver" -ge 525 ]; then build='vllm==0.19.*'
else fail "vLLM needs NVIDIA driver 525 or newer, and this one is $driver."
fi

# An environment is kept only once it has used the GPU.
if [ "$(cat vllm-env/ready 2>/dev/null)" != "$build" ]; then
  rm -rf vllm-env
  {
    uv venv --no-project --python 3.12 vllm-env &&
      uv pip install --python vllm-env "$build" &&
      vllm-env/bin/python -c 'import torch, vllm._C_stable_libtorch; torch.ones(1).cuda().sum().item()'
  } || { rm -rf vllm-env; fail "$build does not work with driver $driver here. The cause is above."; }
  echo "$build" > vllm-env/ready
fi

export PATH="$PWD/vllm-env/bin:$PATH" VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1
# By default a JSON reply may hold any amount of whitespace, in which greedy decoding can loop.
exec vllm serve "$model" --host 127.0.0.1 --port "$port" --max-model-len 32768 \
  --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3 \
  --structured-outputs-config '{"backend":"xgrammar","disable_any_whitespace":true}' "$@"
