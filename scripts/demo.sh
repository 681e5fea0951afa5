#!/bin/bash
# The whole job on the fake card: converts a small checkpoint, stages it, and multiplies by one of its weights on
# a group of 2x4 cores. First it installs the Debian packages that are missing, and builds.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

need_packages "${build_packages[@]}"
parallel_make all

PATH=$PWD/build/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp tests/data/fttw/convert/tiny-llama.gguf "$work"
cd "$work"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show export FTTT_DEVICE=fake:state=card.state
show ft-convert tiny-llama.gguf -o tiny-llama.fttw
show ft-load tiny-llama.fttw --verify
show ft-matmul tiny-llama blk.0.ffn_up.weight --rows 4 --group 2x4 --check -o y.npy
