#!/usr/bin/env bash
# run.sh BUILD: runs a sweep on a real one-node Slurm, and checks it against the same sweep run here.
# One job is requeued midway, one is pre-empted, and one meets its time limit. Slurm's daemons run as
# root and signal processes, so they stay inside a QEMU guest that has no network.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
system=$build/slurm-guest
source "$here/../../scripts/rootless_apt.sh"

if [ ! -e "$system/.done" ]; then
  echo "Fetching the guest..."
  touch "$work/nothing-installed"
  mapfile -t packages < <(to_install -o "Dir::State::status=$work/nothing-installed" \
    slurmctld slurmd slurm-client munge bash busybox-static)
  kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2; exit }')
  mkdir -p "$system"
  unpack "$system/root" "${packages[@]}"
  unpack "$system/kernel" "$kernel"
  rm -rf "$system"/root/usr/share/{doc,locale,man}
  touch "$system/.done"
fi

root=$work/root
cp -a "$system/root" "$root"
mkdir -p "$root"/{dqn,etc/slurm}
# The guest has its own C library. The compiler's libstdc++ may be newer than Debian's.
mapfile -t libraries < <(ldd "$build/dqn" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|pthread|rt)\.so/ { print $3 }')
cp "$build/dqn" "${libraries[@]}" "$here"/*.toml "$root/dqn"
cp "$here"/*.conf "$root/etc/slurm"
cp "$here/guest_init.sh" "$root/init"
(cd "$root" && find . | bin/busybox cpio -o -H newc -R 0:0 >"$work/initramfs" 2>/dev/null)

echo "Running the sweep here..."
"$build/dqn" sweep "$here/sweep.toml" --out "$work/local" 2>/dev/null
(cd "$work/local" && grep -o 'weights_hash":"[0-9a-f]*' runs/*/*/final.json | sort) >"$work/local.txt"

echo "Running it on Slurm..."
timeout 1500 qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2048 -nic none -nographic -no-reboot \
  -kernel "$system"/kernel/boot/vmlinuz-* -initrd "$work/initramfs" \
  -append "console=ttyS0 quiet panic=-1" </dev/null | sed -u 's/\r//' | tee "$system/console.txt"

for expected in "requeued midway" "met its time limit" "requeued after pre-emption" "stayed cancelled" \
  "submitted once" "accepted every GPU request"; do
  grep -aq "^$expected" "$system/console.txt" || { echo "Failed: the guest did not print '$expected'."; exit 1; }
done
[ "$(wc -l <"$work/local.txt")" = 4 ]
grep -a '^runs/.*weights_hash' "$system/console.txt" | diff - "$work/local.txt"
echo "Passed: Slurm gave the same weights as this machine."
