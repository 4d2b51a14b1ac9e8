#!/usr/bin/env bash
# Makes the most of a short stay on a GPU: what matters most comes first, and is saved at once.
#
# Usage: bench/gpu.sh DATA [MINUTES] [OUT]
#
# DATA holds the folders trashnet and mini-imagenet, each with a train and a test source.
# Run it again with the same OUT to go on. JOBS runs of Table 1 share the card, six by default.
# REHEARSE=1 runs all of it with a tiny model, and needs no GPU.
set -uo pipefail
data=$(realpath "${1:?Give the folder that holds trashnet and mini-imagenet.}")
budget=$((60 * ${2:-30}))
out=$(realpath "${3:-dualnet-bench}")
python=${PYTHON:-python3}
cd "$(dirname "$0")/.." || exit
for folder in shared cli bench services/*; do
  export PYTHONPATH=$PWD/$folder${PYTHONPATH:+:$PYTHONPATH}
done

dualnet=("$python" -m dualnet_cli)
jobs=${JOBS:-6} seconds=10 minutes=1 tiny_runs=()
if [[ -n ${REHEARSE:-} ]]; then
  export DUALNET_BACKBONE=scratch DUALNET_WIDTH=4 DUALNET_IMAGE_SIZE=32 DUALNET_SLOW_BATCH=8
  jobs=${JOBS:-2} seconds=1 minutes=0
  tiny_runs=(--per-class 1 --set width=2 --set image_size=28 --set slow_batch=4)
elif ! "$python" -c 'import sys, dualnet.runtime.hardware as it; sys.exit(it.cuda_trouble())'; then
  exit 1
fi

mkdir -p "$out"
status=0

# Usage: part NAME PERCENT COMMAND... The command may take that share of all the minutes.
# A GPU is scarce, so a part that fails or runs out of time does not stop the others.
part() {
  local name=$1 limit=$((budget * $2 / 100)) left=$((budget - SECONDS))
  shift 2
  ((limit > left)) && limit=$left
  if [[ -e $out/$name.done ]]; then
    echo "$name: done earlier"
  elif ((limit > 0)) &&
    timeout --foreground -s INT -k 20 "$limit" "$@" >"$out/$name.out" 2>"$out/$name.log"; then
    touch "$out/$name.done"
    echo "$name: done after $SECONDS s"
  else
    echo "$name: failed or ran out of time. See $out/$name.out and $name.log"
    status=1
    return 1
  fi
}

# A table beside a folder of the same name lists that folder's images, so the table is the source.
source_of() {
  local found=("$data/trashnet/$1".* "$data/trashnet/$1")
  [[ -e ${found[0]} ]] && echo "${found[0]}" || echo "${found[-1]}"
}

service=("${dualnet[@]}" bench service "$(source_of train)" "$(source_of test)")
service+=(--minutes "$minutes" --probes 3)
speed=("${dualnet[@]}" bench speed --seconds "$seconds" --json)
filled=(env DUALNET_FILL_GPU=true)

part tests 15 "$python" -m pytest --confcutdir=tests/gpu tests/gpu
part service 20 "${service[@]}"
part predictions 15 "${speed[@]}" --only throughput
part predictions-filled 20 "${filled[@]}" "${speed[@]}" --only throughput --only peak
part training 15 "${speed[@]}" --only training
part service-filled 20 "${filled[@]}" "${service[@]}"

# The processes share the runs, and each run is saved after each of its tasks.
table=("${dualnet[@]}" bench experiment table1 --scale paper --seeds 1 --root "$data" --out "$out")
table+=(--column Task-aware --column Task-free --row DualNet++ --row DER++ --row ER)
table+=("${tiny_runs[@]}")
running=()
for job in $(seq "$jobs"); do
  part "table1-$job" 100 env OMP_NUM_THREADS=1 "${table[@]}" &
  running+=($!)
done
for pid in "${running[@]}"; do
  wait "$pid" || status=1
done
"${table[@]}" --report-only || status=1
exit "$status"
