#!/bin/bash
# Writes this directory's files. Usage: make.sh CHECKOUT, where CHECKOUT is release 0.1.0 after `make`.
set -euo pipefail
release=$(realpath "$1")
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$release/build/bin:$PATH

c++ -std=c++20 -I"$release/runtime/include" record.cpp -o "$work/record" \
  -L"$release/build/lib" -Wl,-rpath,"$release/build/lib" -lfttt
"$work/record" fake >products.tsv

ft-convert ../fttw/convert/tiny-llama.gguf -o v2.fttw --rope split-half --skip 'token_embd*' \
  --format '*ffn_*.weight=bfp4_b' --format '*attn_k*=bf16' --format '*attn_v*=fp32'
ft-convert ../fttw/convert/tiny-moe.gguf -o v3.fttw --preset moe_bfp6

# The directory's log also gets a removal and a replaced model, and the heap a gap.
export FTTT_DEVICE=fake:state=$work/p150a.dram
ft-load ../fttw/valid/v2-small.fttw --name removed
ft-load ../fttw/valid/v2-flags-1.fttw --name v2
ft-load ../fttw/valid/v1.fttw
ft-load v2.fttw
ft-load --unload removed
ft-load v3.fttw
for model in v1 v2 v3; do "$work/record" "$FTTT_DEVICE" $model >$model.tsv; done
ft-load v3.fttw --device "fake:state=$work/p100a.dram,board=p100a,seed=7"

ft-matmul v2.fttw blk.0.attn_q.weight --rows 3 --group 1x2 --device fake --trace "$work/trace.npy"
ft-trace "$work/trace.npy" -o trace.csv
ft-trace "$work/trace.npy" -o trace.flows.csv

tar -C "$work" --sparse --hole-detection=raw --owner=0 --group=0 --numeric-owner --mtime=@0 \
  -czf stored.tar.gz p150a.dram p100a.dram trace.npy trace.names.json
