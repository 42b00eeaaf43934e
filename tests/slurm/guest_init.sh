#!/bin/bash
# The guest's only process: starts Slurm, submits the sweep, and prints what came of it.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox LD_LIBRARY_PATH=/dqn
/bin/busybox mkdir -p /busybox /proc /sys /dev /tmp /run/munge /var/spool/slurm{,d} /var/log/munge
/bin/busybox --install -s /busybox
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t tmpfs cgroup /sys/fs/cgroup
mkdir /sys/fs/cgroup/freezer
mount -t cgroup -o freezer freezer /sys/fs/cgroup/freezer
trap 'poweroff -f' EXIT

hostname node1
echo "127.0.0.1 localhost node1" >/etc/hosts
echo "root:x:0:0::/:/bin/bash" >/etc/passwd
echo "root:x:0:" >/etc/group
echo "CgroupPlugin=cgroup/v1" >/etc/slurm/cgroup.conf
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # With only one address, Slurm resolves no name.
# The daemons know what they are by their names.
for daemon in slurmctld slurmd slurmstepd; do ln -sf "$daemon-wlm" "/usr/sbin/$daemon"; done
head -c 128 /dev/urandom >/etc/munge/munge.key
munged --force 2>/dev/null
slurmctld
slurmd
until sinfo --all --noheader --format=%T | grep -q idle; do sleep 1; done

cd /tmp || exit
# Ends the guest, with what explains the delay, if the condition takes too long.
wait_until() {
  local deadline=$((SECONDS + 600))
  until "$@"; do
    if [ "$SECONDS" -ge "$deadline" ]; then
      echo "Timed out waiting for: $*"
      squeue --all
      tail -n 20 /tmp/*/jobs/slurm-*.out /tmp/*/logs/*/*.log
      exit
    fi
    sleep 1
  done
}
is_queue_empty() { [ -z "$(squeue --all --noheader)" ]; }

# With --test-only, sbatch checks the request and submits nothing.
check_gpu_request() {
  printf '%s\n' 'games = ["catch"]' '[options]' 'device = "cuda"' '[slurm]' 'test_only = true' "$@" >gpu.toml
  /dqn/dqn sweep gpu.toml --out gpu --slurm | tail -n 1 | grep 'to start at'
}
check_gpu_request 'mem_per_gpu = "500M"' 'cpus_per_gpu = 1' 'gres = "scratch:1"' &&
  check_gpu_request 'mem_per_cpu = "500M"' 'gpus_per_node = 1' &&
  check_gpu_request 'gres = ["scratch:1", "gpu:1"]' &&
  check_gpu_request 'gpus_per_task = 1' &&
  echo "accepted every GPU request"

/dqn/dqn sweep /dqn/endless.toml --out endless --slurm
job=$(grep -o '[0-9]*$' endless/jobs/submitted.txt)_0
has_left_node() { ! squeue --all --format=%T --partition=main | grep -q 'RUNNING\|COMPLETING'; }
has_resumed() { [ "$(grep -c 'Resuming at step [1-9]' endless/logs/default/catch-seed1.log)" = "$1" ]; }
wait_until grep -qs '^200,' endless/runs/default/catch-seed1/metrics.csv
sbatch --partition=urgent --cpus-per-task=2 --mem=10M --output=/dev/null --wrap=true
wait_until has_resumed 1
echo "requeued after pre-emption"

# The limit comes only now, since Slurm may warn a one-minute job before its shell has set a trap.
scontrol update JobId="$job" TimeLimit=1
wait_until has_left_node
scontrol update JobId="$job" TimeLimit=60
wait_until has_resumed 2
echo "met its time limit"

scancel "$job"
wait_until has_left_node
is_queue_empty && echo "stayed cancelled"
scancel "$job" 2>/dev/null
cat endless/jobs/slurm-*.out

sweep() { /dqn/dqn sweep /dqn/sweep.toml --out "it's a sweep" "$@"; }
sweep --slurm
cd "it's a sweep" || exit
array=$(grep -m 1 -o '[0-9]*$' jobs/submitted.txt)

wait_until grep -qs '^1000,' runs/long/catch-seed1/metrics.csv
scontrol requeue "${array}_0"
(cd .. && SQUEUE_PARTITION=urgent sweep --slurm)  # It must not submit them again.
wait_until is_queue_empty

(cd .. && sweep --status)
cat jobs/slurm-*.out
grep -o 'Resuming at step [1-9][0-9]*' logs/long/catch-seed1.log | sed 's/^/requeued midway: /'
[ "$(wc -l <jobs/submitted.txt)" = 2 ] && echo "submitted once, as two arrays"
grep -o 'weights_hash":"[0-9a-f]*' runs/*/*/final.json | sort
