#!/usr/bin/env bash
# own_unet.sh OWN_UNET VOXSEG: the example learns, and gives the same bits after it has been killed and resumed.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$2" phantoms data --cases 6 --size 30 34 32
"$1" data whole 70 | grep -E 'held-out Dice 0\.[89]'

"$1" data broken 70 &
until [[ -e broken/checkpoint.safetensors ]]; do kill -0 $!; sleep 0.02; done
kill -KILL $! || true
wait || true
"$1" data broken 70
cmp whole/checkpoint.safetensors broken/checkpoint.safetensors
cmp whole/log.csv broken/log.csv
