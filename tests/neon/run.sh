#!/usr/bin/env bash
# Cross-compiles the CPU back end's tests for AArch64 and runs them under qemu-user. Its results
# must also have the same bits as those of BUILD/tests/unit_tests.
set -euo pipefail
build=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."
prefix=$build/neon/usr
libraries=$prefix/lib/aarch64-linux-gnu

if [[ ! -d $libraries ]]; then
  architecture=arm64 source scripts/rootless_apt.sh
  packages=(libfmt-dev libgmock-dev libgtest-dev libhwy-dev libtomlplusplus-dev)
  mapfile -t runtimes < <(apt-cache "${apt[@]}" depends "${packages[@]}" |
    awk '$1 == "Depends:" && $2 ~ /^lib(fmt|hwy|tomlplusplus)/ { print $2 }')
  mkdir -p "$prefix"
  unpack "$build/neon" "${packages[@]}" "${runtimes[@]}"
fi

find src/dqn/{base,model,backend} tests/unit/backend_test.cc -name '*.cc' |
  xargs -P "$(getconf _NPROCESSORS_ONLN)" -I {} sh -c 'exec "$@" -o "$0/$(basename {}).o"' "$prefix" \
    aarch64-linux-gnu-g++ -c {} -std=c++23 -O2 -ffp-contract=off -fno-math-errno -Isrc \
    -isystem "$prefix/include" -idirafter "$build/deps/usr/include" -DDQN_VERSION='"test"' \
    -DTOML_HEADER_ONLY=0 -DTOML_SHARED_LIB=1 \
    '-DHWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)'
aarch64-linux-gnu-g++ "$prefix"/*.o -o "$prefix/backend_test" -L"$libraries" -Wl,-rpath,"$libraries" \
  -lgmock -lgtest_main -lgtest -lhwy -lfmt -ltomlplusplus

qemu-aarch64 -L /usr/aarch64-linux-gnu "$prefix/backend_test" --gtest_output="json:$prefix/neon.json"
"$build/tests/unit_tests" --gtest_filter='CpuBackend.*' --gtest_brief=1 \
  --gtest_output="json:$prefix/native.json"
grep -q '"simd": "neon"' "$prefix/neon.json"
diff <(grep '"bits"' "$prefix/neon.json") <(grep '"bits"' "$prefix/native.json")
echo "NEON gives the same bits as this processor."
