#!/usr/bin/env bash
# grading.sh BUILD, from the project's root: grades a class whose answers go wrong in every way.
# shellcheck disable=SC2016  # one student's name holds a $
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
class="$scratch/the class"

# hand_in STUDENT CODE: the solution of step 1, with code that runs before its checks.
hand_in() {
  mkdir -p "$class/$1"
  cat examples/workshop/solutions/1_tensor.hpp - >"$class/$1/1_tensor.hpp" <<<"
    #include <unistd.h>
    #include <cstdio>
    #include <cstdlib>
    inline const int early = [] { $2; return 0; }();"
}
has_row() { grep -qF -- "$1" "$scratch/results/grades.csv" || { echo "There is no $1" && cat "$scratch/results/grades.csv" && exit 1; }; }

hand_in 'Zoë "Z" O'\''Neil, $HOME *' 'std::getchar()'
hand_in '=1+1' 'no such code'
hand_in '-rf' 'std::abort()'
hand_in $'two\nlines' 'std::exit(0)'
hand_in 'talker' 'for (;;) std::printf("%4000d\n", 0)'
mkdir "$class/empty" "$class/copier" "$class/reader"
cp examples/workshop/solutions/1_tensor.hpp examples/workshop/stubs/2_tape.hpp "$class/copier"
sed 's/question_1({})/question_1({1, 12, 4})/; s/question_2({})/question_2({3, 8})/' examples/walkthroughs/01_tensors.cpp \
  >"$class/reader/01_tensors.cpp"
echo 'no such code' >"$class/reader/02_tape.cpp"
touch "$class/list of names.txt"
cp -R "$class" "$scratch/before"

LIMIT=1000 scripts/grade "$1" "$class" "$scratch/results"
diff -r "$class" "$scratch/before"
has_row 'student,steps done,answers right,step 1,step 2,'
has_row '"Zoë ""Z"" O'\''Neil, $HOME *",1,0,"done",,'
has_row '"'\''=1+1",0,0,"does not compile",,'
has_row '"'\''-rf",0,0,"crashed",,'
has_row 'lines",0,0,"wrong",,'
has_row '"talker",0,0,"prints without end",,'
has_row '"empty",0,0,,,'
has_row '"copier",0,0,"the given solution",,'
has_row '"reader",0,1,,,,,,,,,"1 right","does not compile",,'
grep -q '02_tape.cpp:1.*error' "$scratch/results/printed/reader/lesson_2.txt"

rm -r "$class"
hand_in sleeper 'for (;;) pause()'
mkdir "$class/the next"
LIMIT=4 scripts/grade "$1" "$class" "$scratch/results"
has_row '"sleeper",0,0,"timed out",,'
has_row '"the next",0,0,,,'
if scripts/grade "$1" "$class/the next" "$scratch/results"; then exit 1; fi

# A student's own first run makes the copy.
scripts/build-answer "$1" 1 "$scratch/my \"answers\"" >/dev/null
cmp examples/walkthroughs/01_tensors.cpp "$scratch/my \"answers\"/01_tensors.cpp"
(cd "$scratch" && "$1/bin/answer") | grep 'exercise: not answered yet'
