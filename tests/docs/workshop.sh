#!/bin/sh
# workshop.sh PRINTED, from the project's root: follows step 1 as a reader does, and checks where each step points.
set -eux
mine=$(mktemp -d)
trap 'rm -rf "$mine"' EXIT

examples/workshop/run 1 "$mine" | grep 'contiguous_strides is not written yet'
cp examples/workshop/solutions/1_tensor.hpp "$mine"
examples/workshop/run 1 "$mine"  # passes only if the answer was not replaced by the stub

for step in 1 2 3 4 5 6 7 8; do
  test -f "$(tail -n 1 "$1/workshop_$step.txt")"
done
