#!/usr/bin/env bash
# The lab's first process. It furnishes the namespaces, runs a command, and takes every other process with it.
set -euo pipefail

[[ $$ == 1 ]] || { echo "Only confine.sh may run this." >&2; exit 1; }

# All that the lab writes is in memory, under a /run that nobody else sees.
mount -t tmpfs -o mode=755 tmpfs /run
export TMPDIR=/run/lab/tmp
mkdir -p $TMPDIR

mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [[ -n $controllers ]] || continue
  mkdir "/sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup

# A kubelet would change these for the whole machine, so it is shown copies that have the values it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp)
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done

ip link set lo up
ip link add lab up type bridge
ip address add 10.77.0.1/24 dev lab
# Pods of different nodes reach each other through here. The setting is this network namespace's own.
echo 1 >/proc/sys/net/ipv4/ip_forward

exec 3<&0
"$@" 3<&- &
command=$!
# The end of stdin means that our caller has gone.
{ read -r _ <&3 || kill -s KILL $command; } &
wait $command 2>/dev/null
