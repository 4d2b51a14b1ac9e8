#!/usr/bin/env bash
# The GPU tests, the GPU's speed and the paper's settings, with no Ray, Redis or install.
# Usage: bench/gpu.sh DATA [OUT], where DATA holds the folder mini-imagenet-20.
set -uo pipefail
data=$(realpath "${1:?Give the folder that holds mini-imagenet-20.}")
out=$(realpath "${2:-dualnet-bench}")
python=${PYTHON:-python3}
cd "$(dirname "$0")/.." || exit
export PYTHONPATH=shared:cli:bench:services/fast_learner:services/slow_learner:${PYTHONPATH:-}

if ! "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
  echo "$python has no torch that sees an NVIDIA GPU." >&2
  exit 1
fi

# A GPU is scarce, so a part that fails does not stop the others.
mkdir -p "$out"
status=0
"$python" -m pytest --confcutdir=tests/gpu tests/gpu || status=1
"$python" -m dualnet_cli bench speed --only training --json | tee "$out/gpu-speed.json" || status=1
"$python" -m dualnet_cli bench run --preset paper --data mini-imagenet-20 --tasks 4 --rounds 3 \
  --root "$data" --out "$out" || status=1
exit "$status"
