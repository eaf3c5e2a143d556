# One rank drops out before each call in turn, and leaves the others waiting for it. The trace is completed, and
# replays clean. Arguments: the program, and how many calls to move on each time.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile "programs/$1.c"
fixture drop-out -I"$tests/.."

for ((call = ${SEED:-1}, turn = 0; call < 330; call += $2, turn++)); do
    above=$PWD/drop-out.so record_ending trace 5 env DROP_RANK=$((turn % 5)) DROP_CALL=$call "./$1"
    ((job_status != 0)) || break
    check 1 trace
    expect '.verdict == "stopped" and .findings == []'
    replay 0 trace debian-mpich --timeout 5
    expect '.verdict == "clean" and .skipped == [] and .added_calls > 0'
done
((turn > 2)) || fail "the program was hardly cut"
