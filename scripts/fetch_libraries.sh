#!/usr/bin/env bash
# Unpacks Debian's or Ubuntu's packages of our C++ libraries under PREFIX/usr. Needs no root.
# Elsewhere it does nothing, and CMake looks for the libraries that the system has.
set -euo pipefail
prefix=$(mkdir -p "$1" && cd "$1" && pwd)

if ! command -v apt-get >/dev/null; then
  echo "No apt-get here: using the system's libraries (docs/building.md lists them)."
  exit 0
fi

echo "Fetching the C++ libraries..."
source "$(dirname "$0")/rootless_apt.sh"

packages=(libcli11-dev libcsv-dev libfmt-dev libgmock-dev libgtest-dev libhwy-dev liblz4-dev
  libprotozero-dev librandom123-dev libtomlplusplus-dev libxxhash-dev nlohmann-json3-dev zlib1g-dev)
# The run-time packages have versioned names, which differ between releases.
mapfile -t runtimes < <(apt-cache "${apt[@]}" depends "${packages[@]}" |
  awk '$1 == "Depends:" && $2 ~ /^(lib(csv|fmt|hwy|lz4|tomlplusplus|xxhash)|zlib1g)/ { print $2 }')

unpack "$prefix" "${packages[@]}" "${runtimes[@]}"
