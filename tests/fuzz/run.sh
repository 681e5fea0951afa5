#!/bin/bash
# Fuzzes one reader, seeded from the test data: run.sh PROGRAM READER SECONDS
# What it learns is kept in PROGRAM.corpus, and an input that fails in PROGRAM-crash-*.
set -euo pipefail

program=$1 reader=$2 seconds=$3
data=tests/data
corpus=$program.corpus
scratch=$(mktemp -d --tmpdir=/dev/shm)
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$corpus" "$data/fuzz/$reader"
find "$data" -name "*.$reader" -size -9k | while read -r seed; do
  cp "$seed" "$corpus/${seed//\//-}"
  config=$(dirname "$seed")/config.json
  if [[ -f $config ]]; then
    { cat "$config" && printf '\0' && cat "$seed"; } >"$corpus/${config//\//-}"
  fi
done

FTTT_FUZZ_SCRATCH=$scratch "$program" -max_total_time="$seconds" -timeout=20 -malloc_limit_mb=256 \
  -entropic_scale_per_exec_time=1 -print_final_stats=1 -artifact_prefix="$program-" "$corpus" "$data/fuzz/$reader"
