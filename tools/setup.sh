#!/bin/sh
# Usage: setup.sh list|check|install GROUP...   The groups are those of packages_of, and lint-types.
# `list` names their Debian packages, `check` those that are missing; `install` installs them.
set -eu

packages_of() {
  case $1 in
  build)
    echo gcc g++ libc6-dev binutils pkg-config lua5.4 liblua5.4-dev liblapacke-dev libopenblas-openmp-dev \
      libsqlite3-dev libffi-dev libedit-dev libzip-dev zlib1g-dev libxxhash-dev libdw-dev \
      lua-argparse lua-dkjson
    ;;
  test) echo check lua-busted lua-filesystem git libxml2-utils perl parallel tmux libonnx-testdata dpkg-dev groff-base locales python3-numpy ;;
  bench) echo libeigen3-dev libwfa2-dev ;;
  package) echo dpkg-dev ;;
  coverage) echo clang libclang-rt-dev llvm ;;
  clang) echo clang libomp-dev ;;
  aarch64) echo gcc-aarch64-linux-gnu g++-aarch64-linux-gnu ;;
  debootstrap) echo debootstrap ;;
  lint) echo clang-format clang-tidy libomp-dev libsleef-dev lua-check black pyflakes3 mypy ;;
  esac
}

# A package counts as present under its own name or one that it provides (pkgconf provides pkg-config).
missing_packages() {
  present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p' | tr ', ' '\n')
  for group; do
    for package in $(packages_of "$group"); do
      printf '%s\n' "$present" | grep -qxF "$package" || printf '%s ' "$package"
    done
  done
}

install_packages() {
  sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  echo "Installing missing packages${sudo:+ with sudo}: $*"
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# Debian 12 does not package it.
install_type_checker() {
  command -v lua-language-server >/dev/null && return
  if ! command -v micromamba >/dev/null; then
    echo "make lint needs lua-language-server on PATH, or micromamba to install it" >&2
    exit 1
  fi
  echo "Installing lua-language-server from conda-forge into $LINT_PREFIX"
  micromamba create -y -q -p "$LINT_PREFIX/conda" -c conda-forge lua-language-server
}

# Nor this. conda-forge's stylua cannot parse Lua 5.4, so it comes from its author's npm package.
install_stylua() {
  command -v stylua >/dev/null && return
  command -v npm >/dev/null || install_packages npm
  echo "Installing stylua from npm into $LINT_PREFIX"
  npm install --silent --prefix "$LINT_PREFIX/npm" @johnnymorganz/stylua-bin@2.5.2
}

action=$1
shift
if [ "$action" = list ]; then
  for group; do packages_of "$group"; done
  exit
fi
# Other systems name their packages differently; there the compiler says what is missing.
if command -v dpkg-query >/dev/null; then
  missing=$(missing_packages "$@")
  if [ -n "$missing" ] && [ "$action" = check ]; then
    echo "Missing packages: $missing" >&2
    echo "Install them with \`make run\`, or: sudo apt-get install $missing" >&2
    exit 1
  fi
  # shellcheck disable=SC2086
  [ -z "$missing" ] || install_packages $missing
fi
for group; do
  case "$action $group" in
  "install lint") install_stylua ;;
  "install lint-types") install_type_checker ;;
  esac
done
