#!/usr/bin/env bash
# Usage: score.sh OPSH CORPUS [OPSH_OPTION ...]
# Sweeps every variant in CORPUS/manifest.tsv: a planted fault must fail, and a sound kernel must pass.
# NAME.c holds the variants, each chosen by -DV_variant; NAME.lua loads $KERNEL_LIBRARY and sweeps it.
set -euo pipefail
opsh=$(realpath "$1") corpus=$(realpath "$2")
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

variants() {
  for path in "$corpus"/*.c; do printf '%s plain sound\n' "${path##*/}"; done
  tail -n +2 "$corpus/manifest.tsv" | cut -f 1-3
}

variants | CORPUS=$corpus SCRATCH=$scratch xargs -P "$(nproc)" -L 1 \
  sh -c 'cc -g -O2 -shared -fPIC -pthread "-DV_$1" "$CORPUS/$0" -lm -o "$SCRATCH/$0-$1.so"'

right=0 wrong=0
while read -r file variant verdict; do
  status=0
  XDG_CACHE_HOME=$scratch KERNEL_LIBRARY=$scratch/$file-$variant.so "$opsh" "$@" "$corpus/${file%.c}.lua" \
    >"$scratch/log" 2>&1 </dev/null || status=$?
  case $verdict:$status in
  fault:1 | sound:0) right=$((right + 1)) ;;
  *)
    wrong=$((wrong + 1))
    echo "misjudged: $file $variant is $verdict, but the exit status was $status"
    cat "$scratch/log"
    ;;
  esac
done < <(variants)
echo "corpus: $right passed, $wrong failed"
[ "$wrong" = 0 ]
