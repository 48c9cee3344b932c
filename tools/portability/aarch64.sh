#!/bin/sh
# Usage: aarch64.sh SYSROOT QEMU COMMAND...
# Runs a command as if on an aarch64 machine: the compilers and Lua are aarch64's, SYSROOT's libraries and headers
# lie where Debian keeps them, and aarch64 programs start under qemu-user. The mounts are private to the command,
# and need Linux 6.7.
set -eu
if [ "$1" != --inside ]; then
  exec unshare --map-root-user --mount "$0" --inside "$@"
fi
sysroot=$(realpath "$2")
qemu=$(realpath "$3")
shift 3
libraries=$sysroot/usr/lib/aarch64-linux-gnu

# What update-alternatives does when the packages are installed.
ln -srf "$libraries"/openblas-openmp/lib*.so* "$libraries"
ln -srf "$libraries/openblas-openmp/pkgconfig/lapack-openblas.pc" "$libraries/pkgconfig/lapack.pc"
ln -srf "$libraries/openblas-openmp/pkgconfig/blas-openblas.pc" "$libraries/pkgconfig/blas.pc"
mkdir -p "$sysroot/tools"
ln -sf "$(command -v aarch64-linux-gnu-gcc)" "$sysroot/tools/cc"
for tool in gcc g++ ar strip objdump addr2line; do
  ln -sf "$(command -v "aarch64-linux-gnu-$tool")" "$sysroot/tools/$tool"
done
ln -sf g++ "$sysroot/tools/c++"
ln -sf ../usr/bin/lua5.4 "$sysroot/tools"

for folder in /usr/lib /usr/include; do
  mount -t overlay -o "lowerdir=$folder:$sysroot$folder" overlay "$folder"
done
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# The ELF header's field for the machine is at byte 18.
printf '%s' ":aarch64:M:18:\\xb7\\x00::$qemu:P" >/proc/sys/fs/binfmt_misc/register

export PATH="$sysroot/tools:$PATH" PKG_CONFIG_LIBDIR=/usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig
# A common server core. qemu's default has every extension, which is slow to emulate.
export QEMU_CPU="${QEMU_CPU:-neoverse-n1}"
exec "$@"
