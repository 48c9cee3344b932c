#!/bin/sh
# Usage: install.sh install BUILD | install.sh uninstall    From the top of the checkout, with PREFIX and DESTDIR set.
# Every installed file is listed in a manifest, so that uninstalling removes those and nothing else.
set -eu
umask 022

# Some shells leave the tilde of `make PREFIX=~/x` as it is.
case $PREFIX in "~" | "~/"*) PREFIX=$HOME${PREFIX#"~"} ;; esac
root=${DESTDIR:-}${PREFIX%/}
manifest=$root/share/opsh/installed-files

# put MODE SOURCE DESTINATION
put() {
  printf '%s\n' "$3" >>"$manifest"
  install -D -m "$1" -- "$2" "$root/$3"
}

# generate DESTINATION SCRIPT [ARGUMENT]
generate() {
  destination=$1 script=$2
  shift 2
  "$build/opsh" run "tools/package/$script" "$@" >"$scratch"
  put 644 "$scratch" "$destination"
}

remove_files() {
  while IFS= read -r path; do
    rm -f -- "$root/$path"
  done <"$manifest"
  rm -- "$manifest"
  for folder in "$root/share/opsh" "$root/share/doc/opsh"; do
    [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
  done
}

install_files() {
  # Debian's zsh looks in another folder under /usr than under /usr/local.
  [ "${PREFIX%/}" = /usr ] && zsh_folder=vendor-completions || zsh_folder=site-functions
  mkdir -p -- "$root/share/opsh"
  put 755 "$build/opsh" bin/opsh
  put 644 "$build/opsh.so" lib/lua/5.4/opsh.so
  generate share/man/man1/opsh.1 man_page.lua
  generate share/bash-completion/completions/opsh completions.lua bash
  generate "share/zsh/$zsh_folder/_opsh" completions.lua zsh
  generate share/fish/vendor_completions.d/opsh.fish completions.lua fish
  generate share/opsh/types/opsh.lua definitions.lua
  find README.md docs -type f 2>/dev/null | while IFS= read -r path; do
    put 644 "$path" "share/doc/opsh/$path"
  done
  find spec golden -type f \( -path 'spec/*' -o -name golden.db \) 2>/dev/null | while IFS= read -r path; do
    put 644 "$path" "share/opsh/$path"
  done
}

if [ "$1" = install ]; then
  build=$2 scratch=$(mktemp)
  trap 'rm -f "$scratch"' EXIT
  [ ! -f "$manifest" ] || remove_files
  install_files
  echo "Installed $root/bin/opsh"
elif [ -f "$manifest" ]; then
  remove_files
  echo "Removed opsh from ${root:-/}"
else
  echo "opsh is not installed in ${root:-/}; give the PREFIX and DESTDIR that it was installed with"
fi
