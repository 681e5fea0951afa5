#!/bin/bash
# Installs the Debian packages that building the library and its Python package needs, if any are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

need_packages "${build_packages[@]}" "${python_packages[@]}"
