#!/bin/bash
# Uses an installed tree as its users would, from a directory outside the checkout.
# Usage: check.sh DESTDIR PREFIX, where DESTDIR may be empty.
# shellcheck disable=SC2317  # The checks are called by name.
set -uo pipefail

tests=$(realpath "$(dirname "$0")")
source_root=$(realpath "$tests/../..")
prefix=$1$2
libdir=$(dirname "$(find "$prefix/lib" -maxdepth 2 -name libfttt.a)")
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$libdir/pkgconfig PKG_CONFIG_SYSROOT_DIR=$1 FTTT_DEVICE=fake
strict=(-Wall -Wextra -Wpedantic -Werror)
size_limit_bytes=12000000 # For the commands and the shared library.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

headers_stand_alone() {
  local header flags
  read -ra flags <<<"$(pkg-config --cflags fttt)"
  for header in "$prefix"/include/fttt/*; do
    printf '#include <fttt/%s>\n' "${header##*/}" "${header##*/}" >alone.c
    echo 'extern int not_empty;' >>alone.c
    c++ -std=c++20 -xc++ "${strict[@]}" "${flags[@]}" -fsyntax-only alone.c
    if [[ $header == *.h ]]; then cc -std=c11 "${strict[@]}" "${flags[@]}" -fsyntax-only alone.c; fi
  done
}

a_dropped_result_is_a_warning() {
  local flags
  read -ra flags <<<"$(pkg-config --cflags fttt)"
  printf '#include <fttt/fttt.hpp>\nvoid drop(const ft_tt::Device& device) { device.wait(1); }\n' >dropped.cpp
  # Without exceptions, since the headers must serve such programs too.
  c++ -std=c++20 -fno-exceptions "${flags[@]}" -fsyntax-only dropped.cpp 2>warnings.txt
  grep -F unused-result warnings.txt
  grep -E '^ *(static |inline )?(Result|tl::expected)<.*\(' "$prefix"/include/fttt/*.hpp >unmarked.txt || true
  diff /dev/null unmarked.txt
}

programs_link_through_pkg_config() {
  local shared static
  read -ra shared <<<"$(pkg-config --cflags --libs fttt)"
  read -ra static <<<"$(pkg-config --cflags --libs --static fttt | sed 's/-lfttt/-l:libfttt.a/')"
  cc -std=c11 "${strict[@]}" "$tests/consumer.c" "${shared[@]}" -o c-shared
  cc -std=c11 "${strict[@]}" "$tests/consumer.c" "${static[@]}" -o c-static
  c++ -std=c++20 "${strict[@]}" "$tests/consumer.cpp" "${shared[@]}" -o cpp-shared
  c++ -std=c++20 "${strict[@]}" "$tests/consumer.cpp" "${static[@]}" -o cpp-static
  run_consumers .
}

programs_link_through_cmake() {
  cmake -S "$tests" -B cmake -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build cmake -- --silent
  run_consumers cmake
}

run_consumers() {
  local language
  for language in c cpp; do
    LD_LIBRARY_PATH=$libdir "$1/$language-shared"
    "$1/$language-static"
    [[ $(readelf --dynamic "$1/$language-shared") == *"[libfttt.so.0]"* ]]
    [[ $(readelf --dynamic "$1/$language-static") != *libfttt* ]]
  done
}

both_libraries_export_the_same() {
  nm --dynamic --defined-only "$libdir/libfttt.so" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort >shared.txt
  nm --extern-only --defined-only "$libdir/libfttt.a" | awk 'NF == 3 { print $3 }' | sort | diff shared.txt -
}

abi_matches_the_baseline() {
  echo "If the change only adds to the interface, accept it with: make abi-baseline"
  python3 "$source_root/scripts/abi.py" "$prefix/include" "$libdir/libfttt.so" | diff "$tests/abi.txt" -
}

commands_convert_load_and_multiply() {
  ft-convert "$source_root/tests/data/fttw/convert/tiny-llama.gguf" -o tiny.fttw
  ft-load tiny.fttw --verify --device fake:state=card.state
  ft-matmul tiny blk.0.ffn_up.weight --rows 4 --group 2x4 --check -o y.npy --device fake:state=card.state
  test -s y.npy
}

the_manuals_examples_run_a_staged_model() {
  local flags
  read -ra flags <<<"$(pkg-config --cflags --libs fttt)"
  export FTTT_DEVICE=fake:state=examples.state LD_LIBRARY_PATH=$libdir
  ft-convert "$source_root/tests/data/checkpoints/llama.gguf" -o model.fttw
  ft-load model.fttw
  awk '/^```$/ { inside = 0 } inside; /^```cpp$/ { inside = 1 }' "$source_root/docs/graphs.md" >feed_forward.cpp
  cc -std=c11 "${strict[@]}" "$prefix/share/doc/libfttt/examples/generate.c" "${flags[@]}" -o generate
  c++ -std=c++20 "${strict[@]}" feed_forward.cpp "${flags[@]}" -o feed_forward
  ./feed_forward | grep -E '^y\[0\] = -?[0-9]'
  ft-generate model --tokens 1,2,3 --count 8 >ids.txt
  [[ $(./generate model 8 1 2 3 | paste -sd,) == "$(head -1 ids.txt)" ]]
}

every_command_and_function_has_a_manual_page() {
  local name
  for name in "$prefix"/bin/ft-*; do compgen -G "$prefix/share/man/man1/${name##*/}.1*"; done
  awk -F '[ @]' '$1 == "function" { print $2 }' "$tests/abi.txt" | while read -r name; do
    compgen -G "$prefix/share/man/man3/$name.3*"
  done
  # The pages carry no date, so that builds repeat exactly.
  mandoc -Tlint -Wwarning "$prefix"/share/man/man1/ft-* "$prefix"/share/man/man3/libfttt* >mandoc.txt || true
  sed '/missing date/d' mandoc.txt | diff /dev/null -
}

every_field_and_constant_is_in_the_manual_pages() {
  local name
  zcat -f "$prefix"/share/man/man3/libfttt* >pages.txt
  sed -En 's/^(constant |struct \w+\.)(\w+):.*/\2/p' "$tests/abi.txt" | sort -u | while read -r name; do
    grep -qE "^.fB.*\\b$name\\b|^.fB$name\\b" pages.txt || echo "$name"
  done | diff /dev/null -
}

the_manual_links_only_to_what_is_installed() {
  python3 "$tests/check_links.py" "$prefix/share/doc/libfttt"
}

the_page_of_commands_matches_their_help() {
  echo "Rewrite it with: make docs"
  python3 -B "$source_root/scripts/manual.py" 0 manual "$prefix"/bin/ft-*
  diff "$source_root/docs/commands.md" manual/commands.md
}

the_plot_matches_the_table_of_rates() {
  echo "Draw it again with: make docs"
  python3 "$source_root/scripts/plot_rates.py" "$source_root/docs/performance.md" | diff "$source_root/docs/rates.svg" -
}

library_and_commands_are_small() {
  mkdir stripped
  cp "$libdir"/libfttt.so "$prefix"/lib/fttt/* "$prefix"/bin/ft-* stripped
  strip --strip-unneeded stripped/*
  du --bytes stripped/*
  (($(cat stripped/* | wc --bytes) < size_limit_bytes))
}

status=0
for check in headers_stand_alone a_dropped_result_is_a_warning programs_link_through_pkg_config \
  programs_link_through_cmake both_libraries_export_the_same abi_matches_the_baseline \
  commands_convert_load_and_multiply the_manuals_examples_run_a_staged_model \
  every_command_and_function_has_a_manual_page every_field_and_constant_is_in_the_manual_pages \
  the_manual_links_only_to_what_is_installed \
  the_page_of_commands_matches_their_help the_plot_matches_the_table_of_rates library_and_commands_are_small; do
  # Not in a condition, where bash would ignore -e.
  (
    set -e
    "$check"
  ) >output.txt 2>&1
  result=$?
  if ((result == 0)); then
    echo "pass: ${check//_/ }"
  else
    cat output.txt
    echo "FAIL: ${check//_/ }"
    status=1
  fi
done
exit "$status"
