#!/bin/sh
# captures.sh, from the project's root: however a workshop's op captures by reference, the reader is told so.
set -eu
mine=$(mktemp -d)
trap 'rm -rf "$mine"' EXIT

# gets_hint STEP OP EDIT: makes that edit in the solution, from the start of that op to its end.
gets_hint() {
  cp examples/workshop/solutions/*.hpp "$mine"
  for file in examples/workshop/solutions/"$1"_*.hpp; do
    sed "/^inline Variable $2(/,/^}/{$3;}" "$file" >"$mine/$(basename "$file")"
  done
  if examples/workshop/run "$1" "$mine" >"$mine/printed" 2>&1 || ! grep -qF 'capture with [=]' "$mine/printed"; then
    echo "In $2, there is no hint after $3" && cat "$mine/printed" && exit 1
  fi
}

gets_hint 2 mul 's/\[=\]/[\&]/'
gets_hint 2 relu 's/\[=\]/[=, \&y]/'
gets_hint 2 sum 's/\[=\]/[\&]/'
gets_hint 4 add_bias 's/\[=\]/[=, \&bias]/'
gets_hint 5 conv_transpose 's/\[=\]/[\&]/'
gets_hint 7 cross_entropy 's/\[=\]/[\&, loss]/'
gets_hint 4 conv 's/\[=\]/[\&, x, w, y]/'
