#!/usr/bin/env bash
# programs.sh VOXSEG ONNX_SEGMENT: exports a run, and lets the example write a mask with that model.
set -eux
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$1" phantoms data --cases 3 --size 8 8 8
"$1" train data --out run --steps 1
"$1" export run model.onnx
grep -qa 'voxseg.plan' model.onnx
grep -qa '"patch_size": \[8, 8, 8\]' model.onnx
"$1" export run run/weights.safetensors 2>&1 | grep 'ends in .onnx'
"$1" export data other.onnx 2>&1 | grep 'data'
[[ ! -e other.onnx ]]

scan=$(basename data/imagesTs/phantom_004*)
mkdir masks
"$2" model.onnx "data/imagesTs/$scan" "masks/$scan"
"$1" evaluate masks data/labelsTs  # which insists on the scan's own grid
