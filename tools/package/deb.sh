#!/bin/sh
# Usage: deb.sh BUILD    From the top of the checkout. Writes BUILD/opsh_VERSION_ARCHITECTURE.deb.
set -eu
umask 022

build=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/opsh
version=$("$build/opsh" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)

DESTDIR=$tree PREFIX=/usr tools/package/install.sh install "$build" >/dev/null
# dpkg keeps its own list.
rm "$tree/usr/share/opsh/installed-files"
strip --strip-unneeded "$tree/usr/bin/opsh" "$tree/usr/lib/lua/5.4/opsh.so"
gzip -9n "$tree/usr/share/man/man1/opsh.1"

# The libraries that are compiled in are under licences whose notices must go with every copy.
{
  cat tools/package/copyright
  for package in liblua5.4-dev lua-argparse lua-dkjson; do
    printf '\n==== %s ====\n\n' "$package"
    cat "/usr/share/doc/$package/copyright"
  done
} >"$tree/usr/share/doc/opsh/copyright"

mkdir "$tree/DEBIAN"
touch "$work/debian/control"
# The module links to the same libraries as the program.
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 debian/opsh/usr/bin/opsh)

# LAPACKE is loaded at run time. It accepts any LAPACK, but this one is tested. Kernels in C need the compiler.
cat >"$tree/DEBIAN/control" <<CONTROL
Package: opsh
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The opsh maintainers} <${DEBEMAIL:-opsh@localhost}>
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, liblapacke, libopenblas0-openmp, gcc, libc6-dev
Recommends: g++
Suggests: git, lua5.4, lua-busted
Section: devel
Priority: optional
Description: sandbox and verification harness for tensor kernels
 opsh checks a kernel's values, gradient, errors and speed against a
 reference, from specs written in Lua. It comes with a REPL, and with a
 module for Lua 5.4.
CONTROL
(cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)

package=$build/opsh_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$package" >/dev/null
echo "Built $package"
