#!/bin/sh
# Usage: unpack.sh FOLDER ARCHITECTURE PACKAGE...
# Unpacks Debian packages and all that they depend on into FOLDER. The system's own packages are left alone.
set -eu
folder=$(realpath -m "$1") architecture=$2
shift 2
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/root/usr/lib"
: >"$state/status"

private_apt() {
  apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" \
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o "APT::Sandbox::User=$(id -un)" "$@"
}

echo "Unpacking $architecture packages into $folder"
private_apt update
private_apt install --download-only --no-install-recommends -y "$@"
ln -s usr/lib "$state/root/lib"
for package in "$state"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$state/root"
done
mkdir -p "${folder%/*}"
mv "$state/root" "$folder"
