# A running job can be checked and replayed, although its journals are read one after another, and is none the
# worse for it.
source "$(dirname "$0")/harness.sh"
use debian-mpich
compile programs/busy.c
start_job trace 3 ./busy 100000000
await 60 shows trace '.calls > 1000 and .findings == []'
for _ in 1 2 3; do
    check 0 trace
    expect '.verdict == "clean" and .running'
done
# The job is held still only to keep its trace small. The ranks stop at different moments.
mapfile -t pids < <(descendants "$job")
for pid in "${pids[@]}"; do
    kill -STOP "$pid"
done
replay 0 trace debian-mpich
expect '.verdict == "clean"'
kill -CONT "${pids[@]}"
! has_ended "$job" || fail "the job did not survive being read"
kill_job
check 1 trace
expect '.verdict == "stopped" and .findings == []'
[[ -z $(ls -A "$TMPDIR") ]] || fail "temporary files were left behind"
