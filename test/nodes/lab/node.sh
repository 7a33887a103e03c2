#!/usr/bin/env bash
# Becomes a node, in new network, mount and UTS namespaces.
#   node.sh NAME ADDRESS POD_RANGE HOME KUBELET DISK_FOLDER DISK_SIZE DISK...
# HOME holds its configuration. Each DISK is the name under /dev of a loop device made for this node.
set -euo pipefail

name=$1 address=$2 pod_range=$3 home=$4 kubelet=$5 disk_folder=$6 disk_size=$7
shift 7

attach_disk() {
  local file loop holder
  file=$(mktemp --tmpdir="$disk_folder")
  truncate --size "$disk_size" "$file"
  loop=$(losetup --find --show "$file")
  rm "$file"
  # Detaching a device that is open takes effect on its last close, which comes when the lab ends in any way.
  exec {holder}<"$loop"
  losetup --detach "$loop"
  cp -a "$loop" "$home/dev/$1"
}

# Privileged pods are given all of their node's /dev, so it holds none of the machine's disks.
mkdir -p "$home"/dev/{pts,shm}
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$home/dev"
for disk in "$@"; do attach_disk "$disk"; done
ln -s null "$home/dev/kmsg"
ln -s pts/ptmx "$home/dev/ptmx"
mount --bind "$home/dev" /dev
mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts

mkdir -p /run/{containerd,netns}
for private in /run/{containerd,netns} /var/{lib,log}; do mount -t tmpfs tmpfs "$private"; done
mount --make-rshared /

echo "$name" >/proc/sys/kernel/hostname
ip link set lo up
ip link add eth0 type veth peer name "$name" netns 1
nsenter --target 1 --net ip link set "$name" master lab up
ip address add "$address/24" dev eth0
ip link set eth0 up
ip route add default via 10.77.0.1
# The API server's proxy reaches pods by this route.
nsenter --target 1 --net ip route add "$pod_range" via "$address"

# As containerd 2 does, so that a daemon which does not raise the limit itself is found out.
ulimit -Sn 1024
containerd --config "$home/containerd.toml" &
until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.1 || exit 1; done
ctr --connect-timeout 120s --namespace k8s.io images import "$home/../images.tar"
exec "$kubelet" --config "$home/kubelet.json" --kubeconfig "$home/kubeconfig" --node-ip "$address"
