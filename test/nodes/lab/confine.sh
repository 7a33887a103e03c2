#!/usr/bin/env bash
# Runs a command in the lab. The kernel takes a namespace's processes, mounts and links with it.
# Only control groups outlast one, so the lab gets groups of its own, which are removed here.
set -euo pipefail

groups=()

remove_groups() {
  for _ in {1..100}; do
    find "${groups[@]}" -depth -type d -delete 2>/dev/null || true
    [[ -n $(ls -d "${groups[@]}" 2>/dev/null) ]] || return 0
    sleep 0.1
  done
  echo "Could not remove the control groups ${groups[*]}" >&2
  exit 1
}

# Beneath our present groups, so that whatever limits us also limits the lab.
make_groups() {
  local controllers path parent group
  while IFS=: read -r _ controllers path; do
    [[ -n $controllers ]] || continue
    parent=/sys/fs/cgroup/${controllers#name=}$path
    group=$(mktemp -d "$parent/falsework-lab-XXXXXX")
    groups+=("$group")
    trap remove_groups EXIT
    if [[ $controllers == cpuset ]]; then
      for setting in cpus mems; do cat "$parent/cpuset.$setting" >"$group/cpuset.$setting"; done
    fi
    # By default a whole group gets the CPU time of one process, and would starve on a busy machine.
    if [[ -e $group/cpu.shares ]]; then echo 8192 >"$group/cpu.shares"; fi
  done </proc/self/cgroup
}

make_groups
(
  for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
  exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc bash "${0%/*}/init.sh" "$@"
)
