#!/usr/bin/env bash
# cli.sh VOXSEG [MPIEXEC...]: the program as a user calls it or, given a launcher, as two ranks.
set -e  # under -u, the bash of macOS takes an empty array for an unset one
voxseg=$1
launcher=("${@:2}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() { echo "line ${BASH_LINENO[1]}: $1"; cat output; exit 1; }
says() { grep -qF -- "$1" "${2:-output}" || fail "expected \"$1\" in ${2:-output}"; }

# exits STATUS ARGUMENTS...
exits() {
  local status=0
  "${launcher[@]}" "$voxseg" "${@:2}" >output 2>&1 || status=$?
  [[ $status == "$1" ]] || fail "expected status $1, but got $status"
}

# after_a_step SIGNAL STATUS ARGUMENTS...
after_a_step() {
  local status=0
  : >output
  "${launcher[@]}" "$voxseg" "${@:3}" >output 2>&1 &
  until grep -q ' left' output; do kill -0 $! || fail "it ended by itself"; sleep 0.05; done
  kill "-$1" $!
  wait $! || status=$?
  [[ $2 == any || $status == "$2" ]] || fail "expected status $2, but got $status"
}

# full_output ARGUMENTS...: standard output is a full disk.
full_output() {
  local status=0
  [[ -e /dev/full ]] || { "$voxseg" "$@" >output 2>&1 && return; }  # macOS has none, and later lines need the results
  "$voxseg" "$@" >/dev/full 2>output || status=$?
  [[ $status == 1 ]] || fail "expected status 1, but got $status"
  says 'cannot write to standard output'
}

one_process() {
  exits 1 phantoms data
  exits 2 train data --out run --steps 2 --minutes 1
  exits 0 train data --out run --plan-only
  says '"patch_size": [12, 14, 16]'
  exits 0 train data --out run --steps 12
  says 'mean Dice 0.'
  says '12,' run/log.csv

  # No file may grow past 100 KB, as on a full disk: the checkpoint that was there stays, and the cache goes.
  cp run/checkpoint.safetensors saved
  (ulimit -f 100 && exits 1 train data --out run --steps 13 --resume)
  says 'cannot write run/checkpoint.safetensors'
  cmp saved run/checkpoint.safetensors
  [[ ! -e run/voxseg-cache ]] || fail "the cache was left behind"

  # Numbers are decimal, and an empty argument is no default.
  exits 0 train data --out padded --steps 010 --seed 010
  says 'trained for 10 steps'
  says '"seed": 10' padded/run.json
  for option in --split --plan --steps --minutes; do exits 2 train data --out empty "$option" ''; done
  exits 2 predict run data/imagesTs --out ''
  exits 2 phantoms negative --seed -1

  full_output --version
  full_output phantoms more --cases 1 --size 4 4 4
  full_output train data --out run --resume --plan-only
  full_output train data --out run --resume --steps 12
  full_output predict run data/imagesTs --out masks
  full_output evaluate masks data/labelsTs

  exits 2 train data --out folds --folds 2 --fold 1
  exits 0 train data --out folds --folds 2 --steps 1 --init run
  says 'fold 0: Dice 0.'
  says 'are not scored'
  exits 2 predict folds --out together
  exits 2 predict folds data/imagesTs run --out together
  exits 0 predict folds data/imagesTs/* --out several
  exits 0 predict folds data/imagesTs --out several
  says '4 of 4 scans had this model'
  cp data/labelsTs/* several
  exits 1 predict run data/imagesTs --out several
  exits 0 predict run data/imagesTs --out several --overwrite
  cp -r data/imagesTs '[new]'
  exits 0 predict folds '[new]' --out bracketed
  exits 0 predict folds padded data/imagesTs --out together --probabilities --mirror
  says '"phantom_006.nii.gz",' together/doubt.csv
  [[ -e together/probabilities/phantom_006.nii.gz ]] || fail "expected probabilities"
  exits 0 evaluate together data/labelsTs
  if grep -q 'left out' output; then fail "the table or the probabilities were taken for masks"; fi

  touch data/imagesTs/bad.nii
  exits 1 predict run data/imagesTs --out masks
  says '1 of 5 scans'
  exits 0 evaluate masks data/labelsTs --csv scores.csv
  says '"phantom_006",2,' scores.csv

  after_a_step INT 130 train data --out long
  exits 0 predict long data/imagesTr --out masks
  after_a_step KILL 137 train data --out long --resume
  exits 0 train data --out long --resume --steps 1
  says 'resuming after step'
}

two_ranks() {
  exits 0 train data --out run --steps 3
  [[ $(grep -c 'trained for 3 steps' output) == 1 ]] || fail "expected one rank to report"

  # With the same patches on both ranks, the mean gradient would be that of one process.
  "$voxseg" train data --out alone --steps 3 >output 2>&1
  if cmp -s alone/weights.safetensors run/weights.safetensors; then fail "the second rank changed nothing"; fi

  # Rank 0 fails while it saves, and then before the first step. Each time the job ends, with the reason.
  rm run/log.csv && mkdir run/log.csv
  exits 1 train data --out run --steps 6 --resume
  says 'log.csv'
  exits 1 train data --out run
  says 'holds a run already'
  rmdir run/log.csv
  exits 0 train data --out run --steps 8 --resume
  says 'resuming after step 6'

  exits 0 train data --out folds --folds 2 --steps 2 --init run
  [[ $(grep -c 'trained for 4 steps' output) == 1 ]] || fail "expected one rank to report"

  # Only rank 0's clock counts, so the ranks end at the same step.
  exits 0 train data --out timed --minutes 0.1
  says 'trained for'

  # mpirun passes SIGUSR1 on, and waits. After Ctrl-C it sends SIGTERM, and kills the ranks a second later.
  after_a_step USR1 any train data --out long
  says 'stopped; add --resume'
  [[ -e long/checkpoint.safetensors && ! -e long/voxseg-cache ]] || fail "expected a clean stop"
  after_a_step INT any train data --out interrupted
  [[ -e interrupted/checkpoint.safetensors ]] || fail "expected Ctrl-C to save"
}

"$voxseg" phantoms data --cases 3 --size 16 14 12
if [[ ${#launcher[@]} == 0 ]]; then one_process; else two_ranks; fi
