#!/usr/bin/env bash
# Installs the checkout in the working folder into a new environment: install.sh cpu|cuda FOLDER
set -euo pipefail
target=$1
environment=$2

python3 -m venv "$environment"
install=("$environment/bin/python" -m pip install --quiet --no-cache-dir --constraint constraints.txt)
if [ -n "${TORCH_INDEX:-}" ]; then
  "${install[@]}" --no-deps --index-url "$TORCH_INDEX" torch
fi
"${install[@]}" '.[train]'
if [ "$target" = cuda ]; then
  # Both distributions install the package `faiss`, so one must go first.
  "$environment/bin/python" -m pip uninstall --quiet --yes faiss-cpu
  "${install[@]}" faiss-gpu==1.15.1
fi
