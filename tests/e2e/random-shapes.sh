# Generated programs, whole and with a rank that drops out, replay clean on fewer processes, on more, and cut to some
# of their ranks. A library's own bug may show, but a false alarm would show on both. Arguments: the first and the
# last seed, and features to draw from.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/generated.sh
source "$tests/e2e/generated.sh"
first=$1 last=$2
shift 2
use debian-mpich
fixture drop-out -I"$tests/.."
use mpich-5.0.2
tried=0 clean=0

# Sets $status.
replay_on() {
    status=0
    timeout 240 mpireplay trace --mpi "$(target_of "$1")" --json --timeout 3 "${@:2}" >out 2>err </dev/null || status=$?
}

try() {
    echo "seed $seed, $*" >job
    tried=$((tried + 1))
    replay_on mpich-5.0.2 "$@"
    ((status != 1)) || { echo "$(cat job) on MPICH: $(jq -r .summary out)" && replay_on openmpi-5.0.11 "$@"; }
    if ((status == 0)); then
        clean=$((clean + 1))
    elif [[ -s out ]]; then
        expect '.verdict == "clean" and .skipped != []'
    else
        expect_one_line 'cannot replay (only these ranks|[0-9]+ ranks on [0-9]+ process(es)?|this trace): '
    fi
}

for ((seed = first; seed <= last; seed++)); do
    generate "$seed" "$@"
    if ((seed % 3)); then
        start_job trace "$ranks" ./generated
        finish_job 15 || continue
    else
        above=$PWD/drop-out.so record_ending trace "$ranks" env DROP_RANK=$((seed % ranks)) DROP_CALL=$((1 + seed * 37 % 150)) ./generated
    fi
    try --ranks "$(seq 0 $((ranks - 1)) | grep -vx $((seed / 2 % ranks)) | paste -sd,)"
    try -n $((1 + seed % (ranks - 1)))
    try -n $((ranks + 1 + seed % (ranks + 1)))
done
echo "$clean of $tried replays are clean; the rest were refused"
((clean > 0)) || fail "none was tried"
