#!/bin/bash
# The whole job on the fake card: converts a tiny checkpoint, stages it, multiplies by one of its weights on a
# group of 2x4 cores, and generates tokens. First it installs the Debian packages that are missing, and builds.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

need_packages "${build_packages[@]}"
parallel_make all

PATH=$PWD/build/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 scripts/demo_checkpoint.py "$work/checkpoint"
cd "$work"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show export FTTT_DEVICE=fake:state=card.state
show ft-convert checkpoint -o demo.fttw
show ft-load demo.fttw --verify
show ft-matmul demo blk.0.ffn_up.weight --rows 4 --group 2x4 --check -o y.npy
show ft-generate demo --tokens 1,2,3 --count 8
