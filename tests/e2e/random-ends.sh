# The ends of generated programs check and replay clean. Arguments: "last" to cut with --last, or "capped" to have the
# recorder drop the beginnings; the first and the last seed; and features to draw from.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/generated.sh
source "$tests/e2e/generated.sh"
how=$1 first=$2 last=$3
shift 3
use debian-mpich
fixture pad -O1 -I"$tests/.."
use mpich-5.0.2
cuts=0

expect_clean_end() {
    echo "seed $seed $*" >job
    run 0 mpitrace check --json trace "$@"
    holds '.calls_before > 0' <out || return 0
    cuts=$((cuts + 1))
    replay 0 trace mpich-5.0.2 --timeout 5 "$@"
    expect '.verdict == "clean" and .skipped == [] and .findings == []'
}

for ((seed = first; seed <= last; seed++)); do
    generate "$seed" "$@"
    if [[ $how == capped ]]; then
        above=$PWD/pad.so start_job trace "$ranks" env MPIRECORD_MAX_SIZE=1M PAD_SEED="$seed" ./generated
    else
        start_job trace "$ranks" ./generated
    fi
    # Some meet bugs of the library's, which other tests are about.
    finish_job 15 || continue
    [[ $how == capped ]] || mpireplay trace --mpi "$launcher" --timeout 5 >out 2>err </dev/null || continue
    expect_valid_otf2 trace
    RANDOM=$seed
    if [[ $how == capped ]]; then
        expect_clean_end
    else
        for calls in $((1 + RANDOM % 20)) $((20 + RANDOM % 60)) $((80 + RANDOM % 200)); do
            expect_clean_end --last "$calls"
        done
    fi
done
echo "$cuts cuts are clean"
((2 * cuts > last - first)) || fail "too few traces were cut"
