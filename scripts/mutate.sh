#!/bin/bash
# The mutation run, for `make mutate`: builds the firmware once without each FT_GUARD, and runs the workload
# on the fake. It fails if the fake catches fewer than 90% of them.
#
#   mutate.sh WORKLOAD DIRECTORY OBJCOPY COMPILER ARGUMENT...
#
# SITES, an extended regular expression, picks some of the FILE:LINE sites.
set -euo pipefail

workload=$1 directory=$2 objcopy=$3
shift 3
compile=("$@")
readonly required_percent=90 longest_seconds=120

# Builds the image without the guard at FILE and LINE, as $directory/image.bin.
build() {
  "${compile[@]}" -w -DFT_MUTATE_FILE="\"$1\"" -DFT_MUTATE_LINE="$2" -o "$directory/image.elf"
  "$objcopy" -O binary "$directory/image.elf" "$directory/image.bin"
}

run() {
  FTTT_TEST_IMAGE=$directory/image.bin timeout "$longest_seconds" "$workload" --no-colors >"$directory/log" 2>&1
}

mkdir -p "$directory"
build none 0
cp "$directory/image.bin" "$directory/whole.bin"
if ! run; then
  cat "$directory/log" >&2
  echo "mutate: the workload fails with every guard in place" >&2
  exit 1
fi

mapfile -t sites < <(grep -rn 'FT_GUARD(' firmware kernels --exclude=guard.hpp | cut -d: -f1,2 |
  grep -E "${SITES:-.}" | sort -V)
if ((${#sites[@]} == 0)); then
  echo "mutate: no guard's FILE:LINE matches SITES=${SITES:-}" >&2
  exit 1
fi

caught=0 total=0
for site in "${sites[@]}"; do
  file=${site%:*}
  # The compiler knows a header by the path that found it.
  [[ $file == *.hpp ]] && file=./$file
  build "$file" "${site#*:}"
  if cmp -s "$directory/image.bin" "$directory/whole.bin"; then
    echo "mutate: removing the guard at $site does not change the image" >&2
    exit 1
  fi
  total=$((total + 1))
  # Only the workload's own verdict counts: a crash or a hang of the host is not a catch.
  if run; then
    cause=SURVIVED
  elif cause=$(grep -m1 -oP 'FATAL ERROR: (?!test case CRASHED)(.*? at the hazard )?\K.{1,80}' "$directory/log"); then
    caught=$((caught + 1))
  else
    cause="SURVIVED: the workload crashed or took over $longest_seconds seconds"
  fi
  printf '%-40s %s\n' "$site" "$cause"
done

echo "The fake caught $caught of $total mutants."
((100 * caught >= required_percent * total))
