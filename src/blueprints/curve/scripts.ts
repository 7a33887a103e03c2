// These scripts are constants. Whatever comes from a resource reaches them as an argument or in the environment.

export const CHUNKSERVER_DATA = '/curvebs/chunkserver/data';

export const PRELUDE = `#!/usr/bin/env bash
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}
`;

/** A container starts with as few as 1,024, which a chunkserver uses up, and Curve does not raise the limit itself. */
const RAISE_OPEN_FILES = 'ulimit -Sn "$(ulimit -Hn)"';

/** The command for a daemon that needs no script of its own. */
export function started(program: string): string[] {
  return ['bash', '-c', `${RAISE_OPEN_FILES} && exec "$0" "$@"`, program];
}

/** Reads DEVICE, LABEL, PERCENTAGE and WIPE. Without a DEVICE, the data directory is the host's own. */
export const FORMAT = `${PRELUDE}
data=${CHUNKSERVER_DATA}

holds_pool() {
  [[ -s $data/chunkfilepool.meta || -e $data/chunkserver.dat || -e $data/copysets ]]
}

signature() {
  sed -n "s/^$1=//p" <<<"$signatures"
}

mkdir -p "$data"

if [[ -z \${DEVICE:-} ]]; then
  holds_pool || [[ -z $(ls -A "$data") ]] || fail "The data directory holds files that are not a chunkserver's."
  [[ -w $data ]] || fail "The data directory is not writable."
  exit 0
fi

[[ -b $DEVICE ]] || fail "$DEVICE is not a block device on this node."

# blkid exits with 2 both for a blank device and for one that it cannot read.
[[ $(head -c 512 "$DEVICE" | wc -c) -eq 512 ]] || fail "$DEVICE cannot be read."
status=0
signatures=$(blkid -p -o export "$DEVICE") || status=$?
[[ $status == 2 || ($status == 0 && -n $(signature DEVNAME)) ]] ||
  fail "Cannot tell what $DEVICE holds (blkid exited with $status), so it is left as it is."
filesystem=$(signature TYPE)
partitions=$(signature PTTYPE)

if [[ $filesystem != ext4 || $(signature LABEL) != "$LABEL" ]]; then
  if [[ -n $filesystem$partitions ]]; then
    [[ $WIPE == true ]] ||
      fail "$DEVICE holds \${filesystem:-a $partitions partition table}, which is not this chunkserver's," \\
        "so it is left as it is. To erase it, set wipe: true on the device."
    if [[ $filesystem == ext4 ]]; then
      mount -t ext4 -o ro "$DEVICE" "$data" || fail "$DEVICE is in use or damaged, so it is left as it is."
      holds_pool && foreign_pool=true || foreign_pool=false
      umount "$data"
      [[ $foreign_pool == false ]] ||
        fail "$DEVICE holds a finished Curve pool, which is never erased." \\
          "To use it for this chunkserver, run: e2label $DEVICE $LABEL"
    fi
  fi
  # A single -F skips the prompt, and still refuses a device that is in use.
  mkfs.ext4 -F -L "$LABEL" "$DEVICE"
fi

mount -t ext4 "$DEVICE" "$data"
trap 'umount "$data"' EXIT

if holds_pool; then
  echo "$DEVICE already holds this chunkserver's pool."
  exit 0
fi

# An interrupted run leaves short files, which curve_format would reject.
rm -rf "$data/chunkfilepool" "$data/chunkfilepool.meta"
/curvebs/tools/sbin/curve_format \\
  -allocatePercent="$PERCENTAGE" \\
  -fileSize=16777216 \\
  -filePoolDir="$data/chunkfilepool" \\
  -filePoolMetaPath="$data/chunkfilepool.meta" \\
  -fileSystemPath="$data/chunkfilepool"

# curve_format exits with 0 when space is short.
[[ -s $data/chunkfilepool.meta ]] || fail "No pool was made on $DEVICE; $PERCENTAGE% of it may be more than is free."
sync
`;

/** Reads DEVICE and LABEL, if the chunkserver has a device. The arguments are the chunkserver's flags. */
export const START_CHUNKSERVER = `${PRELUDE}
data=${CHUNKSERVER_DATA}

if [[ -n \${DEVICE:-} ]]; then
  # Device names can change places when a node restarts.
  [[ $(blkid -p -s LABEL -o value "$DEVICE") == "$LABEL" ]] ||
    fail "$DEVICE is not the device that was formatted for this chunkserver, which has the label $LABEL."
  mkdir -p "$data"
  mount -t ext4 "$DEVICE" "$data"
fi

${RAISE_OPEN_FILES}
exec /curvebs/chunkserver/sbin/curvebs-chunkserver "$@"
`;

export const START_SNAPSHOT_CLONE = `${PRELUDE}
${RAISE_OPEN_FILES}
/usr/sbin/nginx -c /curvebs/snapshotclone/conf/nginx.conf
exec /curvebs/snapshotclone/sbin/curvebs-snapshotclone "$@"
`;

/** The arguments are the address and service port of each mds, in pairs. */
export const AWAIT_MDS_LEADER = `${PRELUDE}
echo "Waiting for an mds to be elected and open its service port."
members=("$@")
while true; do
  for ((i = 0; i < \${#members[@]}; i += 2)); do
    if timeout 2 bash -c ': <"/dev/tcp/$0/$1"' "\${members[i]}" "\${members[i + 1]}" 2>/dev/null; then exit 0; fi
  done
  sleep 0.5
done
`;

/** The argument is the number of chunkservers. */
export const AWAIT_CHUNKSERVERS = `${PRELUDE}
pattern='online = ([0-9]+)'
while true; do
  # The tool also fails for as long as there is no logical pool, so only its count matters.
  report=$(/curvebs/tools/sbin/curve_ops_tool chunkserver-status 2>&1) || true
  if [[ $report =~ $pattern ]] && ((BASH_REMATCH[1] >= $1)); then exit 0; fi
  echo "Waiting for $1 chunkservers to be online: $report"
  sleep 1
done
`;
