# One rank of a generated program drops out, and leaves the others waiting for it. Nobody is accused, and the trace is
# completed and replays clean. Arguments: the first and the last seed, and features to draw from.
source "$(dirname "$0")/harness.sh"
# shellcheck source=tests/e2e/generated.sh
source "$tests/e2e/generated.sh"
first=$1 last=$2
shift 2
use debian-mpich
fixture drop-out -I"$tests/.."
use mpich-5.0.2
whole=0 cut=0

for ((seed = first; seed <= last; seed++)); do
    generate "$seed" "$@"
    above=$PWD/drop-out.so record_ending trace "$ranks" env DROP_RANK=$((seed % ranks)) DROP_CALL=$((1 + seed * 37 % 150)) ./generated
    ((job_status != 0)) || continue
    cut=$((cut + 1))
    echo "seed $seed" >job
    check 1 trace
    expect '.verdict == "stopped" and .findings == []'
    if timeout 240 mpireplay trace --mpi "$launcher" --json --timeout 5 >out 2>err </dev/null; then
        whole=$((whole + 1))
    elif [[ -s out ]]; then
        expect '.verdict == "clean" and .skipped != []'
    else
        expect_one_line 'cannot replay this trace: '
    fi
done
echo "$whole of $cut cut traces replay whole"
((4 * whole > 3 * cut)) || fail "too few are completed"
