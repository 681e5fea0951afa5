#!/bin/bash
# Builds everything and runs every test suite, after installing the Debian packages that are missing.
# Arguments go to make, as in: scripts/test.sh WERROR=1
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

need_packages "${build_packages[@]}" "${test_packages[@]}"

log=$(mktemp)
trap 'rm -f "$log"' EXIT
status=0
parallel_make --keep-going "$@" all test test-python 2>&1 | tee "$log" || status=1
print_totals "$log" "$status"
exit "$status"
