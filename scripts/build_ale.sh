#!/usr/bin/env bash
# Builds the pinned Arcade Learning Environment under PREFIX from ale-py's source package, and
# copies that package's ROMs to PREFIX/share/ale/roms.
set -euo pipefail
prefix=$(mkdir -p "$1" && cd "$1" && pwd)
version=0.12.1
sha256=c503d574c5983e1063b451201ccb779d935919c0f6bf116fb0f4f8aa4c86d249

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

quietly() { "$@" >log 2>&1 || { cat log >&2 && return 1; }; }

echo "Fetching ALE $version..."
# pip asks the build back end for metadata. With isolation it would install JAX to do so.
quietly "${PYTHON:-python3}" -m venv tools
quietly tools/bin/pip install scikit-build-core
echo "ale-py==$version --hash=sha256:$sha256" >requirements.txt
quietly tools/bin/pip download --no-binary ale-py --no-deps --no-build-isolation \
  --require-hashes -r requirements.txt
tar -xzf "ale_py-$version.tar.gz"

# Each load would spend a tenth of a second on tables for colour averaging, which we never turn on.
sources="ale_py-$version/src/ale"
sed -i.orig '/^  makeAveragePalette();$/d' "$sources/environment/phosphor_blend.cpp"

echo "Building ALE (about a minute)..."
# RelWithDebInfo is the one optimised build type in which ALE does not force link-time
# optimisation, which would tie the library to one compiler. Q*bert's lives need a signed char.
quietly env -u VCPKG_ROOT -u VCPKG_INSTALLATION_ROOT cmake -S "ale_py-$version" -B build \
  -DBUILD_PYTHON_LIB=OFF -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
  -DCMAKE_CXX_FLAGS_RELWITHDEBINFO="-O3 -DNDEBUG -fsigned-char -fno-semantic-interposition" \
  -DCMAKE_PREFIX_PATH="$prefix/usr" -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib
quietly cmake --build build --parallel "$(getconf _NPROCESSORS_ONLN)"
quietly cmake --install build
cp "$sources/emucore/M6502Low.ins" "$prefix/include/ale/emucore"  # For atari/fast_6502.cc.

mkdir -p "$prefix/share/ale/roms"
cp "$sources"/python/roms/*.bin "$prefix/share/ale/roms"
