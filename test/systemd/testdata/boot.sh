#!/bin/sh
# Boots a throwaway copy of a root, with a small disk of its own as the kubelet's.
# It takes all down again when its input closes, so also when the test crashes.
# It must run in a mount namespace of its own.
# usage: boot.sh ROOT WORK_DIRECTORY [ARGUMENT_FOR_NSPAWN...]
set -eu
base=$1 work=$2
shift 2
name=taintd-test-$$

mount -t tmpfs tmpfs /run # for what systemd-nspawn leaves there
mount -t tmpfs tmpfs "$work"
cd "$work"
mkdir upper scratch root disk
mount -t overlay -o "lowerdir=$base,upperdir=upper,workdir=scratch" overlay root
truncate -s 64M image
mkfs.ext4 -q -m 0 image
mount -o loop image disk

# systemd takes over the cgroup that it is started in, so each machine gets one.
cgroups=
for hierarchy in /sys/fs/cgroup /sys/fs/cgroup/unified /sys/fs/cgroup/systemd; do
  if [ -e "$hierarchy/cgroup.procs" ]; then
    mkdir "$hierarchy/$name"
    cgroups="$cgroups $hierarchy/$name"
  fi
done
# The timers would have apt fetch its lists.
sh -ec 'for cgroup in $1; do echo $$ >"$cgroup/cgroup.procs"; done; shift; exec "$@"' sh "$cgroups" \
  systemd-nspawn --boot --quiet --directory "$work/root" --machine "$name" --register=no --keep-unit --console=pipe --link-journal=no \
  --resolv-conf=off --capability=CAP_SYSLOG,CAP_IPC_LOCK,CAP_SYS_RAWIO --bind-ro /dev/kmsg --bind "$work/disk:/var/lib/kubelet" "$@" \
  systemd.mask=timers.target systemd.mask=console-getty.service systemd.mask=e2scrub_reap.service </dev/null >&2 &
nspawn=$!
echo "$nspawn"

trap '' INT
cat >/dev/null
set +e
fsfreeze --unfreeze disk 2>/dev/null
# shellcheck disable=SC2046 # a list of numbers
kill -KILL $(cat "/proc/$nspawn/task/$nspawn/children")
wait
# shellcheck disable=SC2086 # a list of paths with no spaces
find $cgroups -depth -type d -exec rmdir {} +
