# shellcheck shell=bash
# Sourced by the scripts: the Debian packages that each job needs, and running make.
# shellcheck disable=SC2034

build_packages=(
  g++ make gcc-riscv64-unknown-elf python3
  libcli11-dev libexpected-dev libfmt-dev libnuma-dev liburing-dev libxxhash-dev nlohmann-json3-dev
)
python_packages=(python3-dev python3-venv)
test_packages=(clang doctest-dev librapidcheck-dev lld "${python_packages[@]}")
install_check_packages=(cmake dpkg-dev mandoc pkg-config)
lint_packages=(clang-22 clang-format clang-tidy-22 shellcheck)

# Installs those of the named packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian, so nothing is installed. The build needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then return; fi

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing the missing Debian packages: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# A build from scratch on every core.
parallel_make() {
  make --jobs="$(nproc)" --output-sync=target --no-print-directory "$@"
}

# Usage: print_totals LOG STATUS. Adds up the test cases of doctest's and unittest's summaries and of the lines
# that start with "pass:", "FAIL:" or "skip:". A crash or a failed build leaves no summary, and counts as one
# failure. doctest's own count of skipped cases is not used, since it includes those that a filter left out.
print_totals() {
  awk -v status="$2" '
    /^\[doctest\] test cases:/ { split($0, counts, "|"); passed += counts[2]; failed += counts[3] }
    /^Ran [0-9]+ tests? in/ { ran = $2 }
    /^OK$/ { passed += ran; ran = 0 }
    /^pass: / { passed++ }
    /^FAIL: / { failed++ }
    /^skip: / { skipped++ }
    END { printf "%d passed, %d failed, %d skipped\n", passed, status != 0 && failed == 0 ? 1 : failed, skipped }' "$1"
}
