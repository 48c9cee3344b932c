#!/bin/sh
# Usage: debian.sh SUITE ROOT COMMAND...    From the top of the checkout, as root.
# Runs a command on a copy of the checkout in another release of Debian, which is first installed in ROOT if it is not
# there. The copy keeps its build folder from run to run. The mounts are private to the command.
set -eu
if [ "$1" != --inside ]; then
  exec unshare --mount "$0" --inside "$@"
fi
suite=$2 root=$(realpath -m "$3")
shift 3
[ -x "$root/usr/bin/make" ] || debootstrap --variant=minbase --include=make "$suite" "$root"

mkdir -p "$root/opsh"
find "$root/opsh" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
tar -c --exclude=./build --exclude=./.git . | tar -x -C "$root/opsh"

mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
exec chroot "$root" env -i -C /opsh HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"
